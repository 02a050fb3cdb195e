#pragma once

#include "cases/case.h"

namespace ulpgate {

// Checks everything, at every batch size that the case or its rules name. Throws InputError.
Case read_case(const JsonNode& node, const Path& file);

}  // namespace ulpgate
