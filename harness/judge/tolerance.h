#pragma once

#include <string>

#include "support/json.h"
#include "tensor/dtype.h"

namespace ulpgate {

// What a result is held to. The default is the derived budget.
struct Tolerance {
  enum class Kind { budget, close, ulps };  // `exact` is 0 ulps

  Kind kind = Kind::budget;
  double scale = 1;
  double rtol = 0;
  double atol = 0;
  double ulps = 0;

  bool operator==(const Tolerance&) const = default;

  // Whether it could accept anything that the budget refuses.
  bool may_loosen() const;
  // For the kinds that replace the budget: how far from this answer a value may be.
  double reach(double expected, DType dtype) const;
  // For those kinds too. The correctly rounded value always passes.

  bool accepts(double actual, double expected, DType dtype) const;
};

Tolerance read_tolerance(const JsonNode& node);
// "rtol 1e-05, atol 4e-05"; empty for the plain budget. Baselines store it.
std::string describe(const Tolerance& tolerance);

}  // namespace ulpgate
