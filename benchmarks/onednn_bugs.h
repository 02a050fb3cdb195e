#pragma once

#include "cases/case.h"

namespace ulpgate {

// Whether this version of oneDNN is known to be no correct kernel for a generated case.
bool is_wrong_in_onednn(const Case& source, const Problem& problem, const std::string& version);

}  // namespace ulpgate
