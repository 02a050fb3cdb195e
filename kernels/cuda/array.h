// Tensors in the device's memory.
#pragma once

#include <array>

#include "common/layout.h"

namespace ulpgate::kernels::cuda {

using sdk::Call;
using sdk::Type;

// The type is data, so that one kernel serves f32, f16, bf16 and any mixture of them.
struct Pointer {
  void* address = nullptr;
  Type type = Type::f32;
};

struct Array {
  Pointer data;
  Layout layout;

  static Array of(const sdk::TensorView& tensor) {
    return {{tensor.data(), tensor.type()}, Layout::of(tensor)};
  }

  void* element(int64_t offset) const {
    return static_cast<std::byte*>(data.address) + offset * info_of(data.type).bits / 8;
  }
};

inline bool is_narrow(Type type) { return type == Type::f16 || type == Type::bf16; }
inline Type accumulator_of(Type type) { return is_narrow(type) ? Type::f32 : type; }
inline int64_t size_of(Type type) { return info_of(type).bits / 8; }

// Without that input, an array with no address, which kernels take as absent.
inline Array input_if_given(const Call& call, const std::string& name) {
  return call.has_input(name) ? Array::of(call.input(name)) : Array{};
}

inline Array scratch(const sdk::Host& host, Type type, const Sizes& shape) {
  const Layout layout = Layout::dense(shape);
  return {{host.allocate(layout.count() * size_of(type)), type}, layout};
}

// A 0 or a 1 on the host, as NVIDIA's libraries take alpha and beta for tensors of this type.
inline const void* scaling(Type type, bool one) {
  static constexpr std::array<double, 2> doubles = {0, 1};
  static constexpr std::array<float, 2> floats = {0, 1};
  static constexpr std::array<int32_t, 2> integers = {0, 1};
  if (type == Type::i8) return &integers[one];
  return type == Type::f64 ? static_cast<const void*>(&doubles[one]) : &floats[one];
}

// NVIDIA's libraries want 256-byte alignment, which is more than the ABI promises.
inline void* workspace(const sdk::Host& host, size_t bytes) {
  constexpr size_t alignment = 256;
  std::byte* memory = host.allocate(bytes + alignment);
  return memory + -reinterpret_cast<uintptr_t>(memory) % alignment;
}

}  // namespace ulpgate::kernels::cuda
