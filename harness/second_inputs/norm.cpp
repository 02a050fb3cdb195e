// Second inputs of the norms and their gradients.
#include <algorithm>

#include "second_inputs/families.h"

namespace ulpgate {
namespace {

// Batch normalisation may be given its statistics.
struct Wanted {
  Interval x;
  Interval mean;
  Interval variance;
};

bool has_room(const InputWriter& inputs, const Wanted& wanted) {
  const Problem& problem = inputs.problem();
  return inputs.holds("x", wanted.x) &&
         (!problem.has("mean") || inputs.holds("mean", wanted.mean)) &&
         (!problem.has("variance") || inputs.holds("variance", wanted.variance));
}

void write_all_but_x(const InputWriter& inputs, const Wanted& wanted) {
  if (inputs.may_write("mean")) inputs.draw("mean", wanted.mean);
  if (inputs.may_write("variance")) inputs.draw("variance", wanted.variance);
  inputs.draw_ordinary({"scale", "bias", "dy"});
}

// Kernels may flush subnormals, so none is in x, in a given variance, or in one that the declared
// arithmetic may round.
double smallest_deviation(const InputWriter& inputs) {
  const Arithmetic& declared = inputs.context().model.arithmetic;
  double variance = inputs.may_write("variance") ? inputs.finest("variance") : 0;
  if (!declared.intermediates.empty())
    variance = std::max(variance, narrow_format(declared.intermediates).smallest_normal);
  return std::max({2 * std::sqrt(variance), 4 * inputs.finest("x"), 1e-6});
}

int64_t row_length(const Problem& problem) {
  const Shape& x = problem.shape("x");
  if (!problem.attributes.contains("axis")) return element_count(x) / x[1];
  return element_count({x.begin() + problem.attributes.integer("axis"), x.end()});
}

}  // namespace

bool write_tiny_variance(const InputWriter& inputs) {
  if (!inputs.may_write("x")) return false;
  const double at_epsilon = std::sqrt(inputs.problem().attributes.real("epsilon"));
  const double deviation = std::max(at_epsilon, smallest_deviation(inputs));
  const double variance = deviation * deviation;
  const Wanted wanted = {{deviation / 2, 1.5 * deviation},
                         {deviation / 4, deviation / 2},
                         {variance / 2, 2 * variance}};
  // In whole numbers, for one, no variance is tiny.
  if (deviation > std::max(at_epsilon, 1.0 / 32) || !has_room(inputs, wanted)) return false;
  const bool has_sign = inputs.holds("x", {-wanted.x.high, 0});
  inputs.write("x", [=](int64_t, double share) {
    const double side = has_sign ? 2 * share - 1 : share;
    return std::copysign(wanted.x.at(std::abs(side)), side);
  });
  write_all_but_x(inputs, wanted);
  return true;
}

bool write_large_mean(const InputWriter& inputs) {
  if (!inputs.may_write("x")) return false;
  // Beyond 2^24, a sound running sum in f32 rounds away the differences between the values.
  const double mean = std::min(100.0, 0x1p24 / static_cast<double>(row_length(inputs.problem())));
  const Wanted wanted = {{mean - 2, mean + 2}, {mean - 0.5, mean + 0.5}, {0.5, 2}};
  if (mean < 8 || !has_room(inputs, wanted)) return false;
  inputs.draw("x", wanted.x);
  write_all_but_x(inputs, wanted);
  return true;
}

}  // namespace ulpgate
