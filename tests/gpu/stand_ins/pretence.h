// What a test can tell a stand-in through the environment.
#pragma once

#include <cstdlib>
#include <string>

namespace ulpgate::test {

inline int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

// The compute capability of the GPU that is not there.
inline int pretended_sm() { return number_in("STAND_IN_SM", 80); }

// What this function of a library returns: success, unless STAND_IN_<function> is another status.
template <class Status>
Status status_of(const std::string& function) {
  return static_cast<Status>(number_in(("STAND_IN_" + function).c_str(), 0));
}

}  // namespace ulpgate::test
