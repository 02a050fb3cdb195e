#pragma once

#include <cstdint>
#include <string>
#include <ulpgate/narrow.hpp>

#include "support/text.h"

namespace ulpgate {

enum class DType { f64, f32, f16, bf16, i32 };

// The types that a case may have, in the order of DType.
inline const Words float_type_names = {"f64", "f32", "f16", "bf16"};

struct FloatFormat {
  int digits;  // significant bits, the hidden one included
  double smallest_normal;
  double largest;

  constexpr double unit_roundoff() const { return 1 / static_cast<double>(uint64_t{1} << digits); }
};

std::string name_of(DType dtype);
int64_t size_of(DType dtype);
const FloatFormat& format_of(DType dtype);
double round_to(DType dtype, double value);
// With every digit that the type needs to be read back.
std::string format_value(DType dtype, double value);

// The number that format_value shows, so that a stored file reads back as it was.
double as_printed(DType dtype, double value);

// Calls `visit` with a value of the C++ type that stores `dtype`.
template <class Visit>
decltype(auto) with_type(DType dtype, Visit&& visit) {
  if (dtype == DType::f32) return visit(float{});
  if (dtype == DType::f64) return visit(double{});
  if (dtype == DType::f16) return visit(Float16{});
  if (dtype == DType::bf16) return visit(BFloat16{});
  return visit(int32_t{});
}

}  // namespace ulpgate
