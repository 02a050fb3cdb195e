#include "judge/truncation.h"

#include <algorithm>

namespace ulpgate {
namespace {

constexpr size_t most_of_a_tile = 2048;

// Values at one end of their binades. Truncation takes half a gap off at both ends, where a rounded
// factor that they share takes 1.5 times as much at the upper one.
struct End {
  double count = 0;
  double sum = 0;
  double squares = 0;
  int64_t cut = 0;     // they are the lower neighbour, and the upper one is nearer
  int64_t others = 0;  // they are not the lower neighbour

  void add(double inward) {
    count += 1;
    sum += inward;
    squares += square(inward);
    cut += inward > 0.5 && inward < 1 ? 1 : 0;
    others += inward < 0 || inward >= 1 ? 1 : 0;
  }

  double mean() const { return sum / count; }

  bool is_half_a_gap_short() const {
    const double standard_error = std::sqrt((squares / count - square(mean())) / count);
    return count >= 100 && standard_error <= 0.015 && std::abs(mean() - 0.5) <= 0.07;
  }
};

}  // namespace

void Truncation::add(const ScoredBlock& block) {
  if (size_of(block.dtype) != 2 || !is_plain_float(block.dtype)) return;
  const FloatFormat format = format_of(block.dtype);
  const Expected& expected = block.expected;
  for (size_t i = 0; i < block.z.size() && looked_at_ < most_of_a_tile; ++i, ++looked_at_) {
    const double size = std::abs(expected.value[i]);
    const double gap = 2 * half_gap(size, size, format);
    if (size >= format.smallest_normal && size < format.largest && std::isfinite(block.actual[i]) &&
        expected.deviation[i] + expected.error_bound[i] <= gap)
      values_.push_back({size, (size - std::abs(block.actual[i])) / gap});
  }
}

void Truncation::merge(const Truncation& other) {
  values_.insert(values_.end(), other.values_.begin(), other.values_.end());
}

bool Truncation::shows() const {
  End all;
  for (const Value& value : values_) all.add(value.inward);
  if (!(all.mean() > 0.25)) return false;
  std::vector<Value> distinct = values_;
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  End lower;
  End upper;
  for (const Value& value : distinct) {
    const double mantissa = std::scalbn(value.answer, -std::ilogb(value.answer));
    if (mantissa < 4.0 / 3) lower.add(value.inward);
    if (mantissa > 1.6) upper.add(value.inward);
  }
  // Without other noise each value tells. With it, only the mean of thousands does.
  const bool each_is_cut = std::min(lower.cut, upper.cut) >= 12 &&
                           32 * (lower.others + upper.others) <= lower.cut + upper.cut;
  return each_is_cut || (lower.is_half_a_gap_short() && upper.is_half_a_gap_short() &&
                         std::abs(lower.mean() - upper.mean()) <= 0.08);
}

}  // namespace ulpgate
