#pragma once

#include "cases/case.h"
#include "cli/command.h"

namespace ulpgate {

// The case that the words of `check --op` stand for. Throws InputError.
Case case_from_words(const Arguments& arguments);

}  // namespace ulpgate
