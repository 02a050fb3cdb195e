// The judge as a library, for buffers in any program. Link ulpgate::judge; see docs/sdk.md.
#pragma once

#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <type_traits>
#include <ulpgate/types.hpp>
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
  else if constexpr (std::is_same_v<T, int32_t>)
    return "i32";
  else if constexpr (std::is_same_v<T, int64_t>)
    return "i64";
  else if constexpr (std::is_same_v<T, int8_t>)
    return "i8";
  else if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, std::byte>)
    return "u8";
  else if constexpr (std::is_same_v<T, bool>)
    return "bool";
  else {
    static_assert(
        requires { T::type; },
        "use double, float, Float16, BFloat16, Float8, bool or an integer of 8, 32 or 64 bits");
    return sdk::info_of(T::type).name;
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
  // A JSON object with any of a case's "formula", "attrs", "epilogue", "tolerance" and
  // "arithmetic". Its "inputs" and "outputs" give a tensor's "scale", "zero_point" and "block", and
  // the "dtype" of raw bytes.
  std::string settings = "{}";
  std::string output = "y";
};

struct Judgement {
  bool passed;  // false too if the budget is so wide that all zeros would pass
  std::string message;
};

// Each tensor has its buffer's type, but f64 beside a narrower output needs its "dtype". Throws
// std::runtime_error if the request or a size is wrong.
__attribute__((visibility("default"))) Judgement judge(const Request& request,
                                                       const Buffer& output);

}  // namespace ulpgate::embed
