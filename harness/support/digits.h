#pragma once

#include <fmt/format.h>

#include <cstdlib>

namespace ulpgate {

// The nearest number of so many significant decimal digits.
inline double to_digits(double value, int digits) {
  return std::strtod(fmt::format("{:.{}g}", value, digits).c_str(), nullptr);
}

}  // namespace ulpgate
