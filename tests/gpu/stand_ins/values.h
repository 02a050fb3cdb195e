// Stand-ins do what NVIDIA documents, in plain loops, and refuse what it forbids. They show that
// our arguments mean what we intend, and nothing about how the real libraries round.
#pragma once

#include <ulpgate/call.hpp>

namespace ulpgate::test {

struct Values {
  const void* address;
  sdk::Type type;

  double get(int64_t offset) const {
    return decode(info_of(type), load_bits(info_of(type), address, offset));
  }

  void set(int64_t offset, double value) const {
    store_bits(info_of(type), const_cast<void*>(address), offset, encode(info_of(type), value));
  }

  // alpha * value + beta * what is there, which is not read if beta is 0.
  void blend(int64_t offset, double value, const void* alpha, const void* beta) const {
    const sdk::Type scalar =
        type == sdk::Type::f64 || type == sdk::Type::i32 ? type : sdk::Type::f32;
    const double kept = Values{beta, scalar}.get(0);
    set(offset, Values{alpha, scalar}.get(0) * value + (kept == 0 ? 0 : kept * get(offset)));
  }
};

inline double to_tf32(double value) { return round_to_digits(value, 11, 0x1p-126); }

inline bool is_aligned(const void* address, uintptr_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

}  // namespace ulpgate::test
