// Where a kernel may have rounded, in the problem that is being tried.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

// The names in `may_round` that bear on the output.
Words roundable(const Trials& trials);
// What a kernel that multiplies matrices hands to its matrix unit, or gets from it. It may hold
// these in other forms than the reference, such as beside a running maximum.
Words around_products(const Trials& trials);
inline bool suits_tensor_cores(const Trials& trials) { return !around_products(trials).empty(); }

// Of all inner results, if the name is empty.
Arithmetic rounding_of(const std::string& value, const std::string& type);

// A way to narrow some inputs.
struct Narrowing {
  Words inputs;
  std::string type;
  Arithmetic declared;  // nothing, where no declaration applies
  bool cuts = false;

  // Nothing if that changes no value.
  std::optional<Context> applied_to(Context context) const;
};

std::vector<Narrowing> narrowings(const Trials& trials);

}  // namespace ulpgate
