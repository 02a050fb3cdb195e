// One case file's records on one platform, from all the machines that have recorded it.
// A machine is a fingerprint without its versions.
#pragma once

#include <set>

#include "results/record.h"

namespace ulpgate {

constexpr int baseline_format = 2;

struct Baseline {
  struct Machine {
    // One for each set of versions that has given its present results, the latest last.
    std::vector<std::shared_ptr<const Fingerprint>> fingerprints;
    // These two, and `is_default`, only keep the file's text steady; see baseline_text.h.
    std::string like = {};
    bool is_new = false;
  };

  struct SharedLine {
    BaselineLine line;
    std::set<std::string> machines;
    bool is_default = false;
    // Higher than that of the line that it replaced, which a merge may bring back.
    int64_t revision = 0;
    // Why its golden output could not be read. Such a line can only be pruned.
    std::string damage = {};
  };

  int64_t format = baseline_format;
  std::map<std::string, Machine> machines = {};               // by a short key
  std::map<std::string, std::vector<SharedLine>> lines = {};  // by instance id
  // From the baselines folder, if it is in no cases folder and so could not be found by its name.
  std::string case_file = {};
  bool has_dead_lines = false;  // in its file, from a merge; they are not among `lines`

  // Each line has the fingerprint of this machine, if it is its own, or else of one that has it.
  // Throws InputError if one is damaged.
  std::vector<BaselineLine> history_of(const std::string& id, const Fingerprint& machine) const;

  // Makes it the only line of the machine of its fingerprint. An equal line is shared.
  void set(const std::string& id, const BaselineLine& line);
  // Forgets that other versions than these gave the machine's results.
  void keep_only_versions_of(const Fingerprint& machine);
  // Gives this instance the lines of another, of every machine.
  void adopt(const std::string& id, const Baseline& from, const std::string& old_id);

  // Of any line; "" if there is none.
  std::string damage() const;

  // Returns the machine's key.
  std::string add_machine(const std::shared_ptr<const Fingerprint>& fingerprint);
  // "" if it is not known.
  std::string key_of(const Fingerprint& machine) const;
};

[[noreturn]] void reject_damaged(const std::string& cause);

// In all that decides a verdict or the shortcut. A kernel's name may differ, and a digest on other
// data may be absent.
bool same_record(const BaselineLine& a, const BaselineLine& b);

}  // namespace ulpgate
