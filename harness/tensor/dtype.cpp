#include "tensor/dtype.h"

#include <fmt/format.h>

#include "support/error.h"
#include "tensor/codec.h"

namespace ulpgate {

const Words& type_names() {
  static const Words names = [] {
    Words all;
    for (const TypeInfo& type : sdk::type_table) all.emplace_back(type.name);
    return all;
  }();
  return names;
}

DType type_named(const std::string& name) {
  const auto found = std::ranges::find(type_names(), name);
  if (found == type_names().end()) throw InputError(unknown_word("type", name, type_names()));
  return static_cast<DType>(found - type_names().begin());
}

double round_to(DType dtype, double value) {
  return with_codec(dtype, [&](auto codec) { return codec.read(codec.write(value)); });
}

bool fits_exactly(DType dtype, double value) {
  return std::isnan(value) ? info_of(dtype).has_nan() : round_to(dtype, value) == value;
}

std::string describe_range(DType dtype) {
  const TypeInfo& type = info_of(dtype);
  return fmt::format("{}, which holds {} from {} to {}{}", type.name,
                     type.is_integer() ? "the whole numbers" : "numbers",
                     format_value(dtype, type.lowest), format_value(dtype, type.largest),
                     type.is_integer() || type.has_nan() ? "" : " and no NaN");
}

std::string format_value(DType dtype, double value) {
  if (std::isnan(value)) return "nan";
  return fmt::format("{:.{}g}", value, info_of(dtype).digits > FLT_MANT_DIG ? 17 : 9);
}

double as_printed(DType dtype, double value) {
  return std::strtod(format_value(dtype, value).c_str(), nullptr);
}

}  // namespace ulpgate
