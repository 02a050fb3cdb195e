#include "noise/functions.h"

#include <array>
#include <cstring>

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
#else
#define ULPGATE_SLEEF(name) __asm__("Sleef_cinz_" name "d1_u10purec")
#endif

HWY_BEFORE_NAMESPACE();
namespace ulpgate::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
using Lanes = __m512d;
#elif HWY_TARGET == HWY_AVX2
using Lanes = __m256d;
#else
using Lanes = double;
#endif

Lanes sleef_exp(Lanes) ULPGATE_SLEEF("exp");
Lanes sleef_log(Lanes) ULPGATE_SLEEF("log");
Lanes sleef_erf(Lanes) ULPGATE_SLEEF("erf");
Lanes sleef_tanh(Lanes) ULPGATE_SLEEF("tanh");

void evaluate_in_place(Function function, double* values, size_t count) {
  const auto apply = function == Function::exp   ? sleef_exp
                     : function == Function::log ? sleef_log
                     : function == Function::erf ? sleef_erf
                                                 : sleef_tanh;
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
Quad quad_log(Quad) __asm__("logf128");
Quad quad_erf(Quad) __asm__("erff128");
Quad quad_tanh(Quad) __asm__("tanhf128");
Quad quad_sqrt(Quad) __asm__("sqrtf128");

HWY_EXPORT(evaluate_in_place);

Quad square_root(Quad x) { return quad_sqrt(x); }

std::vector<double> evaluate(Function function, std::vector<double> values) {
  constexpr size_t widest = 8;
  const size_t count = values.size();
  values.resize((count + widest - 1) / widest * widest);
  HWY_DYNAMIC_DISPATCH(evaluate_in_place)(function, values.data(), count);
  values.resize(count);
  return values;
}

std::vector<Quad> evaluate(Function function, std::vector<Quad> values) {
  const auto apply =
      std::array{quad_exp, quad_log, quad_erf, quad_tanh}.at(static_cast<size_t>(function));
  for (Quad& value : values) value = apply(value);
  return values;
}

}  // namespace ulpgate
#endif
