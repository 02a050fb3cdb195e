// Findings in words. Nothing reads these words back.
#pragma once

#include "results/result.h"

namespace ulpgate {

// The headline is first.
Words describe(const Findings& findings);

// Sets the result's message and the explanation of its change.
void put_into_words(Result& result, const Platform& platform);

}  // namespace ulpgate
