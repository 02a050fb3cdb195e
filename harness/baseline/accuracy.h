// Whether an rms error has grown by more than chance and by enough to matter.
//
// Two equally accurate kernels differ in their rms as two samples of n independent errors do, so
// the square of the ratio follows F(n, n). From about 50 errors on, chance does not double an rms.
// An instance with fewer, such as one row of a softmax, is also pooled with the others of its case.
#pragma once

#include "results/record.h"

namespace ulpgate {

struct AccuracyChange {
  std::string output;  // a key of Record::errors, or "" for Record::error
  double best;
  double now;
  int64_t independent;

  // By enough to matter, though perhaps by chance.
  bool has_doubled() const;
  bool is_loss() const;
  // Whether it has too few errors to show a doubling by itself.
  bool needs_pool() const;
};

using AccuracyChanges = std::vector<AccuracyChange>;

// By output, and under "" for the whole.
std::map<std::string, double> best_errors(const BaselineLine& line);

// By output. Equal bits are compared with the line's own error, and others with its best.
AccuracyChanges accuracy_changes(const BaselineLine& before, const Record& now);
// The outputs of those that are losses.
Words less_accurate_outputs(const BaselineLine& before, const Record& now);
// Whether a later line has let go of a best that an update would have kept, as when its file was
// deleted and recorded anew.
bool forgets_best(const BaselineLine& before, const BaselineLine& now);

// The instances of one machine, pooled by case, type and output.
class Pools {
 public:
  // The changes are those that need it.
  void add(const std::string& id, const AccuracyChanges& changes);
  // The outputs whose pool has lost accuracy, and to whose loss this instance adds.
  Words losses(const std::string& id, const AccuracyChanges& changes) const;
  // Whether the new rms becomes the best. The lowest of many noisy ones would be mostly luck.
  bool is_gain(const std::string& id, const AccuracyChange& change) const;

 private:
  struct Pool {
    double best_squares = 0;
    double now_squares = 0;
    double weight = 0;
    int64_t independent = 0;
    // Instances with one seed have rows in common, so only the largest counts.
    std::map<std::string, int64_t> by_seed;
  };

  AccuracyChange pooled(const std::string& id, const AccuracyChange& own) const;

  std::map<std::pair<std::string, std::string>, Pool> pools_;
};

}  // namespace ulpgate
