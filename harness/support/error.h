#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace ulpgate {

// Bad usage or input: exit status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This machine lacks something valid that was asked for by name: exit status 3.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ulpgate
