#include "noise/quantise.h"

namespace ulpgate {
namespace {

// A kernel may take the scale's reciprocal, and fold the inputs' scales into that.
constexpr double roundings_of_a_division = 3;

template <class Real>
Triple<Real> quantise(const Triple<Real>& x, double scale, double zero_point, bool to_integers) {
  using Kernel = Accumulator<Real>;
  const Real steps = x.value / scale;
  const Real value = steps + zero_point;
  if (!finite(x.error_bound)) return {value, 0, INFINITY};
  if (!finite(value)) return {value, 0, 0};
  if (x.variance + x.error_bound == 0 && is_power_of_two(scale) && is_held(x.value) &&
      is_held(value)) {
    // ONNX rounds before it adds the zero point, so an odd one turns each tie the other way. The
    // value stays beside the tie, where a diagnosis can see that it was one.
    const bool turns_ties = to_integers && std::fmod(zero_point, 2) != 0;
    const Real nudge = turns_ties ? (std::rint(static_cast<double>(steps)) - steps) * tie_width : 0;
    return {value + nudge, 0, 0};
  }
  return {value,
          x.variance / square(scale) + roundings_of_a_division * rounding_variance(steps) +
              (zero_point == 0 ? 0 : rounding_variance(value)),
          x.error_bound / std::abs(scale) + Kernel::tiny};
}

}  // namespace

Noisy quantised(const Noisy& x, const std::vector<double>& scales,
                const std::vector<double>& zero_points, DType dtype) {
  return within_range(x).visit([&](auto result) {
    for (size_t i = 0; i < result.size(); ++i)
      result.set(i, quantise(result.get(i), scales[i], zero_points[i], is_integer(dtype)));
    return Noisy(std::move(result));
  });
}

}  // namespace ulpgate
