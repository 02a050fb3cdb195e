// Seeded cases for any op. A seed gives the same case in one release, and not beyond it: what is
// worth keeping is written out as a case file.
#pragma once

#include "cases/case.h"
#include "ops/op.h"

namespace ulpgate {

struct Variety {
  // One that is no plain float type is that of an operand or two, which then get scales.
  std::vector<DType> dtypes = {DType::f32};
  bool odd_forms = false;       // empty tensors, strides, epilogues and in-place outputs
  bool hard_fills = false;      // large means, small variances, one sign, heavy tails, constants
  bool special_values = false;  // NaN, infinities and subnormals
  bool later_forms = false;     // what an op gained after its release
};

// Named "generated/OP/SEED", or "generated/OP/later/SEED" if it may have later forms.
Case generated_case(const Op& op, uint64_t seed, const Variety& variety);

}  // namespace ulpgate
