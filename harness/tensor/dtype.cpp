#include "tensor/dtype.h"

#include <fmt/format.h>

#include <array>
#include <cfloat>

namespace ulpgate {

std::string name_of(DType dtype) {
  return dtype == DType::i32 ? "i32" : float_type_names.at(static_cast<size_t>(dtype));
}

int64_t size_of(DType dtype) {
  return with_type(dtype, [](auto value) { return int64_t{sizeof value}; });
}

const FloatFormat& format_of(DType dtype) {
  static constexpr std::array<FloatFormat, 4> formats = {{{53, DBL_MIN, DBL_MAX},
                                                          {24, FLT_MIN, FLT_MAX},
                                                          {11, 0x1p-14, 65504},
                                                          {8, FLT_MIN, 0x1.fep127}}};
  return formats.at(static_cast<size_t>(dtype));
}

double round_to(DType dtype, double value) {
  return with_type(dtype, [&]<class T>(T) { return static_cast<double>(static_cast<T>(value)); });
}

std::string format_value(DType dtype, double value) {
  if (std::isnan(value)) return "nan";
  return fmt::format("{:.{}g}", value, dtype == DType::f64 ? 17 : 9);
}

double as_printed(DType dtype, double value) {
  return std::strtod(format_value(dtype, value).c_str(), nullptr);
}

}  // namespace ulpgate
