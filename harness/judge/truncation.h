// Tells a 16-bit output that is cut toward zero from one that is rounded. A budget that allows a
// 16-bit rounding is too wide to see the difference.
#pragma once

#include "judge/score.h"

namespace ulpgate {

class Truncation {
 public:
  // It looks at the first few thousand values.
  void add(const ScoredBlock& block);
  void merge(const Truncation& other);

  bool shows() const;

 private:
  struct Value {
    double answer;
    double inward;  // the error toward zero, in gaps

    auto operator<=>(const Value&) const = default;
  };

  size_t looked_at_ = 0;
  std::vector<Value> values_;
};

}  // namespace ulpgate
