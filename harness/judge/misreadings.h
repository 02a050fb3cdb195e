// Tries the ways in which kernels misread narrow inputs, for one that explains a wrong output.
#pragma once

#include "judge/assessment.h"
#include "reference/reference.h"

namespace ulpgate {

// `part_of` gives the part of a reference that is judged.
std::optional<Slip> find_slip(const Context& context, const std::string& name, const Tensor& output,
                              const Diagnosis& diagnosis,
                              const std::function<Reference(const Reference&)>& part_of);

}  // namespace ulpgate
