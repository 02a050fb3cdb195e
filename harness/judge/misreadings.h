// Tries the ways in which kernels misread narrow inputs, for one that explains a wrong output.
#pragma once

#include "judge/assessment.h"
#include "reference/reference.h"

namespace ulpgate {

// Whether the output is right for these inputs.
using Explains = std::function<bool(const Context&)>;

std::optional<Slip> find_misreading(const Context& context, const Explains& explains);

// Whether the worst elements are what saturated_pairs.h would make of them.
bool pairs_saturated(const Context& context, const std::string& name, const Tensor& output,
                     const std::vector<Element>& worst);

}  // namespace ulpgate
