#include "judge/coarse.h"

#include "judge/score.h"
#include "noise/quantise.h"

namespace ulpgate {
namespace {

// Beyond f32's range, a kernel has an infinity to store. ONNX saturates that too, but its earlier
// versions gave NaN in the types without -0.
bool keeps_infinity(double actual, double expected, const TypeInfo& type) {
  return std::abs(expected) > FLT_MAX &&
         (actual == expected * INFINITY ||
          (std::isnan(actual) && type.encoding == TypeInfo::Encoding::zero_nan));
}

}  // namespace

int64_t fit_to_type(Expected& expected, const std::vector<double>& actual, DType dtype) {
  const TypeInfo type = info_of(dtype);
  int64_t saturated = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    double& value = expected.value[i];
    double& deviation = expected.deviation[i];
    double& bound = expected.error_bound[i];
    const double within = std::clamp(value, type.lowest, type.largest);
    if (std::isnan(value)) {
      if (!type.has_nan()) bound = INFINITY;
    } else if (type.overflow == TypeInfo::Overflow::unspecified &&
               (within != value || std::abs(value) >= first_inexact)) {
      bound = INFINITY;
    } else if (keeps_infinity(actual[i], value, type)) {
      value = actual[i];
    } else if (bound < INFINITY && std::abs(value - within) > z_limit * deviation + bound) {
      ++saturated;
      value = within;
      deviation = bound = 0;
    } else {
      value = deviation + bound == 0 ? sdk::decode(type, sdk::encode(type, value)) : within;
    }
  }
  // What a wider reference adds is below any gap, and must not move a value that is now exact.
  expected.low.clear();
  return saturated;
}

bool follows_from(Slip::Kind rounding, double actual, double unrounded, DType dtype) {
  const TypeInfo& type = info_of(dtype);
  const double nearest = round_to(dtype, unrounded);
  if (rounding == Slip::Kind::wraps) {
    const double whole = std::rint(unrounded);
    return type.is_integer() && whole != nearest &&
           std::abs(std::remainder(actual - whole, std::ldexp(1, type.bits))) <= 1;
  }
  // Between two neighbours, even a point close to one of them rounds to one of the two.
  const double between = round_to(dtype, 0.45 * actual + 0.55 * nearest);
  const bool other_neighbour =
      between == nearest && (actual - unrounded) * (nearest - unrounded) < 0;
  const bool tie =
      std::abs(actual + nearest - 2 * unrounded) <= (type.is_integer() ? tie_width : 0);
  if (rounding == Slip::Kind::breaks_ties) return other_neighbour && tie;
  return other_neighbour && (actual < unrounded || std::abs(actual) < std::abs(unrounded));
}

}  // namespace ulpgate
