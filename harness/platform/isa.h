#pragma once

#include <string>

namespace ulpgate {

// Ours for a name in any case, or for oneDNN's name, of any architecture. Throws InputError.
std::string canonical_isa(const std::string& name);

}  // namespace ulpgate
