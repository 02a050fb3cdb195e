// The second input of the pools and their gradients.
#include <algorithm>
#include <numbers>
#include <numeric>

#include "second_inputs/families.h"

namespace ulpgate {
namespace {

constexpr int64_t most_values = 1 << 16;

// Deals out different values of an interval, so that neighbours get distant ones.
class DistinctValues {
 public:
  DistinctValues(const InputWriter& inputs, Interval interval) {
    const Tensor& x = inputs.context().inputs.at("x");
    const int64_t count = std::min(x.count(), most_values);
    for (int64_t i = 0; i < count; ++i) {
      // Off the middle of each step, so that the values use all their bits.
      const double value =
          interval.at((static_cast<double>(i) + std::numbers::inv_pi) / static_cast<double>(count));
      values_.push_back(round_to(x.dtype(), inputs.is_whole("x") ? std::floor(value) : value));
    }
    values_.erase(std::unique(values_.begin(), values_.end()), values_.end());
    step_ = std::llround(static_cast<double>(values_.size()) / std::numbers::phi);
    while (std::gcd(step_, std::ssize(values_)) != 1) ++step_;
  }

  double at(int64_t index) const { return values_[index * step_ % std::ssize(values_)]; }

 private:
  std::vector<double> values_;
  int64_t step_;
};

}  // namespace

// The planes are negative and positive in turn. A maximum that starts from zero then shows, and so
// does a wrong divisor.
bool write_distinct_values(const InputWriter& inputs) {
  if (!inputs.may_write("x") || inputs.problem().inputs.at("x").is_quantised()) return false;
  const double reach = inputs.is_whole("x") ? 128 : 2;
  const Interval all = inputs.fit("x", {-reach, reach});
  const std::array halves = {DistinctValues(inputs, {all.low, all.at(0.5)}),
                             DistinctValues(inputs, {all.at(0.5), all.high})};
  const Shape& shape = inputs.problem().shape("x");
  const int64_t plane = element_count({shape.begin() + 2, shape.end()});
  inputs.write("x", [&](int64_t index, double) { return halves[index / plane % 2].at(index); });
  inputs.draw_ordinary({"dy"});
  return true;
}

}  // namespace ulpgate
