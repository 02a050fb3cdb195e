// What an output's errors show by themselves, without another reference.
#pragma once

#include "judge/residual.h"

namespace ulpgate {

std::optional<Pattern> pattern_of(const Residual& residual, const Tensor& output);

// Whether the values are the answers, rounded to this type.
bool is_rounded_to(DType narrow, const Residual& residual);

// Or to that type first, and then to the output's.
bool is_rounded_twice(DType first, DType dtype, const Residual& residual);

// Many separate roundings to nearest have a mean of zero, follow neither the answers nor the rows,
// and are spread over many values.
bool is_unbiased(const Residual& residual, const Shape& shape);
bool is_spread(const Residual& residual);

}  // namespace ulpgate
