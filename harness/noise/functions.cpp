#include "noise/functions.h"

#include <array>
#include <cstring>

#include "support/loops.h"
#include "support/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "noise/functions.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// SLEEF's "cinz" functions use no FMA, and agree bit for bit at every width. They are declared
// here because sleef.h hides the wide ones from code that is dispatched at run time.
#undef ULPGATE_SLEEF
#if HWY_TARGET == HWY_AVX3
#define ULPGATE_SLEEF(name) __asm__("Sleef_cinz_" name "d8_u10avx512fnofma")
#elif HWY_TARGET == HWY_AVX2
#define ULPGATE_SLEEF(name) __asm__("Sleef_cinz_" name "d4_u10avx")
#elif HWY_ARCH_ARM_A64
#define ULPGATE_SLEEF(name) __asm__("Sleef_cinz_" name "d2_u10advsimdnofma")
#else
#define ULPGATE_SLEEF(name) __asm__("Sleef_cinz_" name "d1_u10purec")
#endif

HWY_BEFORE_NAMESPACE();
namespace ulpgate::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
using Lanes = __m512d;
#elif HWY_TARGET == HWY_AVX2
using Lanes = __m256d;
#elif HWY_ARCH_ARM_A64
using Lanes = float64x2_t;
#else
using Lanes = double;
#endif

Lanes sleef_exp(Lanes) ULPGATE_SLEEF("exp");
Lanes sleef_exp2(Lanes) ULPGATE_SLEEF("exp2");
Lanes sleef_expm1(Lanes) ULPGATE_SLEEF("expm1");
Lanes sleef_log(Lanes) ULPGATE_SLEEF("log");
Lanes sleef_log2(Lanes) ULPGATE_SLEEF("log2");
Lanes sleef_log1p(Lanes) ULPGATE_SLEEF("log1p");
Lanes sleef_sin(Lanes) ULPGATE_SLEEF("sin");
Lanes sleef_cos(Lanes) ULPGATE_SLEEF("cos");
Lanes sleef_erf(Lanes) ULPGATE_SLEEF("erf");
Lanes sleef_tanh(Lanes) ULPGATE_SLEEF("tanh");

void evaluate_in_place(Function function, double* values, size_t count) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a template argument loses the vector's attributes.
  Lanes (*const all[])(Lanes) = {sleef_exp,   sleef_exp2, sleef_expm1, sleef_log, sleef_log2,
                                 sleef_log1p, sleef_sin,  sleef_cos,   sleef_erf, sleef_tanh};
  const auto apply = all[static_cast<size_t>(function)];
  constexpr size_t width = sizeof(Lanes) / sizeof(uint64_t);
  for (size_t i = 0; i < count; i += width) {
    Lanes lanes;
    std::memcpy(&lanes, values + i, sizeof lanes);
    lanes = apply(lanes);
    std::memcpy(values + i, &lanes, sizeof lanes);
  }
}

}  // namespace ulpgate::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ulpgate {

// The C library's, for Debian's SLEEF has no quad functions. Its header hides them from clang.
Quad quad_exp(Quad) __asm__("expf128");
Quad quad_exp2(Quad) __asm__("exp2f128");
Quad quad_expm1(Quad) __asm__("expm1f128");
Quad quad_log(Quad) __asm__("logf128");
Quad quad_log2(Quad) __asm__("log2f128");
Quad quad_log1p(Quad) __asm__("log1pf128");
Quad quad_sin(Quad) __asm__("sinf128");
Quad quad_cos(Quad) __asm__("cosf128");
Quad quad_erf(Quad) __asm__("erff128");
Quad quad_tanh(Quad) __asm__("tanhf128");
Quad quad_sqrt(Quad) __asm__("sqrtf128");
Quad quad_pow(Quad, Quad) __asm__("powf128");

double sleef_pow(double, double) __asm__("Sleef_cinz_powd1_u10purec");

HWY_EXPORT(evaluate_in_place);

Quad square_root(Quad x) { return quad_sqrt(x); }

double power(double base, double exponent) { return sleef_pow(base, exponent); }
Quad power(Quad base, Quad exponent) { return quad_pow(base, exponent); }

Numbers<double> evaluate(Function function, Numbers<double> values) {
  constexpr size_t widest = 8;
  const size_t count = values.size();
  values.resize((count + widest - 1) / widest * widest, 0);
  HWY_DYNAMIC_DISPATCH(evaluate_in_place)(function, values.data(), count);
  values.resize(count);
  return values;
}

Numbers<Quad> evaluate(Function function, Numbers<Quad> values) {
  const auto apply = std::array{quad_exp,   quad_exp2, quad_expm1, quad_log, quad_log2,
                                quad_log1p, quad_sin,  quad_cos,   quad_erf, quad_tanh}
                         .at(static_cast<size_t>(function));
  for (Quad& value : values) value = apply(value);
  return values;
}

namespace {

Numbers<double> erf_slopes(Numbers<double> x) {
  for (double& value : x) value *= -value;
  x = evaluate(Function::exp, std::move(x));
  for (double& value : x) value *= M_2_SQRTPI;
  return x;
}

}  // namespace

// SLEEF's erf would be most of a GELU's cost, so it only fills a table. Taylor's series goes on
// from the nearest entry: the n-th derivative of the slope is the slope times a Hermite polynomial.
std::pair<Numbers<double>, Numbers<double>> erf_and_slope(const Numbers<double>& x) {
  constexpr int steps_per_unit = 256;
  constexpr double saturated = 6;
  static const auto table = [] {
    Numbers<double> nodes;
    for (int i = 0; i <= saturated * steps_per_unit; ++i) nodes.push_back(1.0 * i / steps_per_unit);
    Numbers<double> slopes = erf_slopes(nodes);
    slopes.back() = 0;
    return std::pair(evaluate(Function::erf, nodes), slopes);
  }();
  const size_t count = x.size();
  Numbers<double> values(count);
  Numbers<double> slopes(count);
  const auto bounded = [&](size_t i) {
    return std::abs(x[i]) < saturated ? std::abs(x[i]) : saturated;
  };
  const auto nearest = [&](size_t i) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and lround is not vectorised
    return static_cast<int>(bounded(i) * steps_per_unit + 0.5);
  };
  std::vector<int> entries(count);
  for_each_index(count, [&](size_t i) { entries[i] = nearest(i); });
  for (size_t i = 0; i < count; ++i) {
    values[i] = table.first[entries[i]];
    slopes[i] = table.second[entries[i]];
  }
  for_each_index(count, [&](size_t i) {
    const double node = entries[i] * (1.0 / steps_per_unit);
    const double h = bounded(i) - node;
    const double t1 = -2 * h * node;
    const double t2 = -h * (node * t1 + h);
    const double t3 = -2.0 / 3 * h * (node * t2 + h * t1);
    const double t4 = -0.5 * h * (node * t3 + h * t2);
    const double rise = slopes[i] * h * (1 + (0.5 * t1 + (1.0 / 3 * t2 + (0.25 * t3 + 0.2 * t4))));
    const double value = std::copysign(values[i] + rise, x[i]);
    values[i] = std::isnan(x[i]) ? x[i] : value;
    slopes[i] *= 1 + (t1 + (t2 + (t3 + t4)));
  });
  return {std::move(values), std::move(slopes)};
}

std::pair<Numbers<Quad>, Numbers<Quad>> erf_and_slope(const Numbers<Quad>& x) {
  const Numbers<double> slopes = erf_slopes({x.begin(), x.end()});
  return {evaluate(Function::erf, x), {slopes.begin(), slopes.end()}};
}

}  // namespace ulpgate
#endif
