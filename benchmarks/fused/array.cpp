// Elementwise operations, with the methods and faults that any kernel may have in them.
#include "array.h"

#include <numbers>

namespace ulpgate::fused {
namespace {

Array rounded(std::optional<Type> type, Array a) {
  a.type = type;
  if (type.value_or(Type::f32) == Type::f32) return a;
  for (float& value : a.values) value = round_as(*type, value);
  return a;
}

// -1, 0 or 1, and always the same for one value.
int step_for(float value) {
  return static_cast<int>((std::bit_cast<uint32_t>(value) * 2654435761U >> 16) % 3) - 1;
}

// A GPU's approximate reciprocal is within one ULP, so it may be either neighbour of the exact one.
float approximate_reciprocal(float x) {
  const float nearest = 1 / x;
  const double rest = 1. / x - nearest;
  if (!std::isnormal(nearest) || rest == 0 || step_for(nearest) == 0) return nearest;
  return std::nextafter(nearest, rest > 0 ? INFINITY : -INFINITY);
}

// Its other functions are within two ULPs, and exact at powers of two.
Array from_function_unit(const Array& nearest) {
  if (!uses("function_units")) return nearest;
  return map(nearest, [](float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    if (!std::isnormal(value) || bits << 9 == 0) return value;
    return std::bit_cast<float>(bits + step_for(value));
  });
}

// Good to 1e-4.
float cubic_exp2(float x) {
  const float within = std::clamp(x, -200.F, 200.F);
  const float whole = std::floor(within);
  const float part = within - whole;
  return (1 + part * (0.695146F + part * (0.227564F + part * 0.077119F))) * std::exp2(whole);
}

// Schraudolph's, good to 6%.
float linear_exp2(float x) {
  const float within = std::clamp(x, -200.F, 200.F);
  return (1 + within - std::floor(within)) * std::exp2(std::floor(within));
}

float rsqrt_by_one_newton_step(float x) {
  const auto guess = std::bit_cast<float>(0x5f3759df - (std::bit_cast<uint32_t>(x) >> 1));
  return guess * (1.5F - 0.5F * x * guess * guess);
}

}  // namespace

float round_as(Type type, float value) {
  if (type == Type::f16) return Float16(value);
  return type == Type::bf16 ? BFloat16(value) : value;
}

Array tabulate(int64_t height, int64_t width, const std::function<float(int64_t, int64_t)>& value) {
  Array result(height, width);
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column) result(row, column) = value(row, column);
  }
  return result;
}

Array map(const Array& a, float (*function)(float)) {
  Array result = a;
  for (float& value : result.values) value = function(value);
  return rounded(a.type, std::move(result));
}

Array zip(const Array& a, const Array& b, float (*function)(float, float)) {
  const auto type = !a.type ? b.type : !b.type || a.type == b.type ? a.type : Type::f32;
  return rounded(type, tabulate(std::max(a.height, b.height), std::max(a.width, b.width),
                                [&](int64_t i, int64_t j) { return function(a(i, j), b(i, j)); }));
}

Array widened(Array a) { return rounded(Type::f32, std::move(a)); }
Array like(const Array& model, Array a) { return rounded(model.type, std::move(a)); }

Array narrowed_if(const std::string& name, Array a) {
  return uses(name) ? widened(rounded(choices.narrow, std::move(a))) : a;
}

Array named(const std::string& name, Array a) {
  return narrowed_if("narrow:" + name, std::move(a));
}

Array transposed(const Array& a) {
  return like(a, tabulate(a.width, a.height, [&](int64_t i, int64_t j) { return a(j, i); }));
}

Array columns(const Array& a, int64_t first, int64_t count, int64_t step) {
  return like(a, tabulate(a.height, std::min(count, a.width - first),
                          [&](int64_t i, int64_t j) { return a(i, first + j * step); }));
}

void set_columns(Array& a, int64_t first, const Array& part, int64_t step) {
  for (int64_t i = 0; i < a.height; ++i) {
    for (int64_t j = 0; j < part.width; ++j) a(i, first + j * step) = part(i, j);
  }
}

Array operator+(const Array& a, const Array& b) {
  return zip(a, b, [](float x, float y) { return x + y; });
}

Array operator-(const Array& a, const Array& b) { return a + -b; }
Array operator-(const Array& a) { return a * -1; }

Array operator*(const Array& a, const Array& b) {
  return zip(a, b, [](float x, float y) { return x * y; });
}

Array operator/(const Array& a, const Array& b) {
  if (uses("fast_reciprocal"))
    return a * map(b, [](float y) -> float { return round_to_digits(1 / y, 12, 0x1p-126); });
  if (uses("function_units")) return a * map(b, approximate_reciprocal);
  if (uses("reciprocal")) return a * map(b, [](float y) { return 1 / y; });
  return zip(a, b, [](float x, float y) { return x / y; });
}

Array multiply_add(const Array& a, const Array& b, const Array& c) {
  const Array unfused = a * b + c;
  return !uses("fma") ? unfused
                      : tabulate(unfused.height, unfused.width, [&](int64_t i, int64_t j) {
                          return std::fma(a(i, j), b(i, j), c(i, j));
                        });
}

Array maximum(const Array& a, const Array& b) {
  return zip(a, b, [](float x, float y) { return std::max(x, y); });
}

Array abs(const Array& a) { return map(a, fabsf); }
Array sqrt(const Array& a) { return from_function_unit(map(a, sqrtf)); }
Array log(const Array& a) { return map(a, logf); }
Array tanh(const Array& a) { return map(a, tanhf); }

Array rsqrt(const Array& a) {
  if (uses("fast_rsqrt")) return map(a, rsqrt_by_one_newton_step);
  if (uses("reciprocal")) return 1 / sqrt(a);
  return from_function_unit(map(a, [](float x) -> float { return 1 / std::sqrt(double{x}); }));
}

Array exp2(const Array& a) {
  if (uses("cubic_exp")) return map(a, cubic_exp2);
  return uses("linear_exp") ? map(a, linear_exp2) : from_function_unit(map(a, exp2f));
}

Array exp(const Array& a) {
  if (uses("short_log2e")) return exp2(a * 1.4427);
  if (uses("exp2") || uses("function_units") || uses("cubic_exp") || uses("linear_exp"))
    return exp2(a * std::numbers::log2e);
  return map(a, expf);
}

Array sigmoid(const Array& a) {
  if (!uses("two_sided_sigmoid")) return like(a, 1 / (1 + exp(-widened(a))));
  const Array small = exp(-abs(a));
  return zip(a, small, [](float x, float power) { return x < 0 ? power : 1; }) / (1 + small);
}

Array silu(const Array& a) { return like(a, a * sigmoid(widened(a))); }

}  // namespace ulpgate::fused
