// Tries the op with other attributes, and as others define it.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

std::optional<Slip> find_other_form(const Trials& trials);

// A form that gives the same answers, but with so much more noise that it has these errors.
std::optional<Slip> find_unstable_form(const Trials& trials);

// The same data for a problem that differs only in its attributes.
Context with_problem(const Context& context, const Problem& problem);

}  // namespace ulpgate
