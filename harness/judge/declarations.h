// Which rounding a kernel has made that it could declare. That the output passes under a
// declaration is no evidence for it: docs/advice.md says what is.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

// A slip is a rounding that no declaration covers.
struct Rounding {
  std::optional<Diagnosis::Declaration> declaration = {};
  std::optional<Slip> slip = {};

  bool is_found() const { return declaration || slip; }
};

// These really round values, for a reference that gives the very output.
Rounding find_rounded_inputs(const Trials& trials);
Rounding find_rounded_values(const Trials& trials);

// For a slip with sums that is a legitimate way to add, such as split-K.
std::optional<Diagnosis::Declaration> declaration_of(const Slip& slip, const Trials& trials);

}  // namespace ulpgate
