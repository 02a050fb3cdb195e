// The judge as a library, for buffers in any program. Link ulpgate::judge; see docs/install.md.
#pragma once

#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <type_traits>
#include <ulpgate/narrow.hpp>
#include <vector>

namespace ulpgate::embed {

template <class T>
constexpr const char* type_name() {
  if constexpr (std::is_same_v<T, double>)
    return "f64";
  else if constexpr (std::is_same_v<T, float>)
    return "f32";
  else if constexpr (std::is_same_v<T, Float16>)
    return "f16";
  else if constexpr (std::is_same_v<T, BFloat16>)
    return "bf16";
  else {
    static_assert(std::is_same_v<T, int32_t>, "use double, float, Float16, BFloat16 or int32_t");
    return "i32";
  }
}

// A view of dense, row-major values in host memory.
struct Buffer {
  template <std::ranges::contiguous_range Values>
  Buffer(const Values& values, std::vector<int64_t> shape = {})
      : type(type_name<std::ranges::range_value_t<Values>>()),
        data(std::ranges::data(values)),
        count(std::ranges::ssize(values)),
        shape(std::move(shape)) {}

  std::string type;
  const void* data;
  int64_t count;
  std::vector<int64_t> shape;  // of an input; without one, it has one axis
};

// What a kernel was asked for.
struct Request {
  std::string op;
  std::map<std::string, Buffer> inputs;
  // A JSON object with any of a case's "attrs", "epilogue", "tolerance" and "arithmetic".
  std::string settings = "{}";
  std::string output = "y";
};

struct Judgement {
  bool passed;  // false too if the budget is so wide that all zeros would pass
  std::string message;
};

// The output's type is the kernel's. Throws std::runtime_error if the request or a size is wrong.
__attribute__((visibility("default"))) Judgement judge(const Request& request,
                                                       const Buffer& output);

}  // namespace ulpgate::embed
