// For a rounding that cannot be reproduced, as in a flash kernel or an unknown split-K.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

// Of those that predict errors of this sign, size and shape, the one that allows the least.
std::optional<Diagnosis::Declaration> likeliest_declaration(const Trials& trials, bool has_pattern);

}  // namespace ulpgate
