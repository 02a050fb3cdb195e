// Runs correct and faulty kernels on one problem after another, and scores the checks on them.
#pragma once

#include <set>

#include "call/attempt.h"
#include "peers.h"
#include "score.h"

namespace ulpgate {

// A kernel, and what its case declares. The GPU model emulates the GPU that is declared.
struct Entry {
  std::string backend;
  std::string method = {};
  std::string fault = {};
  Arithmetic arithmetic = {};
};

// One problem, and the kernels that compute it.
struct Contest {
  Case source;
  std::string group = {};           // its row in the table, if it has one
  std::string details = {};         // shown with a false alarm
  std::vector<Entry> correct = {};  // the first is the plain form
  std::vector<Entry> faulty = {};
  std::optional<Entry> eager = {};  // the peers then compare with its outputs
  std::optional<Case> twin = {};    // the same problem with another reference, also judged
};

class Referee {
 public:
  explicit Referee(const Targets& targets);

  void play(Contest contest);

  Score score;

 private:
  // A kernel's attempts, by the name of ulpgate's check.
  using Attempts = std::map<std::string, Attempt>;
  struct Played {
    Entry entry;
    Attempts attempts;
    std::vector<double> errors;
  };

  void play_correct(const Entry& entry, const Peers& peers);
  void play_faulty(const Entry& entry, const Peers& peers);
  void score_advice(const Entry& entry, const Attempt& failed);
  bool passes_declaring(Entry entry, const Arithmetic& added);
  // Whether an error is more than so many times that of each correct kernel which declares the same
  // as the entry, or nothing.
  bool stands_out(const Entry& entry, const std::vector<double>& errors, double ratio) const;
  Attempt run(const std::string& check, const Entry& entry, Explain explain = Explain::no);
  // Adds the twin's attempt, if there is a twin.
  Attempts with_twin(const Entry& entry, Attempt done);
  Tally tally_of(const Attempts& attempts, const Peers& peers) const;
  std::string label(const std::string& check, const Entry& entry) const;

  const Targets& targets_;
  std::map<const Target*, std::shared_ptr<Worker>> workers_;
  Contest contest_;
  std::map<std::string, Problem> problems_;  // by check
  std::vector<Played> played_;               // the contest's correct kernels so far
  std::set<std::string> rounding_digests_;   // and the outputs of its legitimate roundings
};

}  // namespace ulpgate
