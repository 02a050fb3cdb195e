// What a matrix unit does with one block of products, bit for bit.
//
// Every step is exact in doubles: a product has at most 22 bits, and aligned terms are whole
// numbers of one step. Each function handles `Lanes` sums that share their first factors, as one
// row does with several columns, in loops that a compiler vectorises.
#pragma once

#include <bit>
#include <cmath>
#include <span>
#include <ulpgate/matrix_units.hpp>

namespace ulpgate::sdk {

template <size_t Lanes>
struct UnitFactors {
  std::array<float, Lanes> values = {};
  // Two to the stored exponent, by which the unit aligns a product. 0 for a zero.
  std::array<float, Lanes> powers = {};

  // `value` is of the tensor's type, whose smallest normal number is given.
  void set(size_t lane, const MatrixUnit& unit, float value, float smallest_normal) {
    constexpr uint32_t exponent_field = 0x7f800000;
    constexpr uint32_t tf32_fields = 0xffffe000;
    const auto bits = std::bit_cast<uint32_t>(value);
    if (unit.inputs == MatrixUnit::Inputs::tf32) value = std::bit_cast<float>(bits & tf32_fields);
    if (unit.method == MatrixUnit::Method::pairwise && std::abs(value) < smallest_normal) value = 0;
    values[lane] = value;
    powers[lane] = value == 0 ? 0
                              : std::clamp(std::bit_cast<float>(bits & exponent_field),
                                           smallest_normal, 0x1p127F);
  }
};

// One block: `first[k]` times each lane of `second[k]`. Terms that are absent count as zeros.
template <size_t Lanes>
class UnitBlock {
 public:
  using Accumulators = std::array<float, Lanes>;

  UnitBlock(const MatrixUnit& unit, std::span<const UnitFactors<1>> first,
            const UnitFactors<Lanes>* second)
      : unit_(unit), first_(first), second_(second) {}

  void add_to(Accumulators& sums) const {
    if (unit_.method == MatrixUnit::Method::truncating) return add_truncating(sums);
    if (unit_.method == MatrixUnit::Method::two_stage) return add_in_two_stages(sums);
    add_pairwise(sums);
  }

 private:
  using Doubles = std::array<double, Lanes>;

  static constexpr double step_at(int fraction_bits) {
    return 1 / static_cast<double>(uint64_t{1} << fraction_bits);
  }

  // Of an f32's exponent. It is finite even for an infinity or NaN, which then passes through.
  static double power_of(double value) {
    constexpr uint64_t exponent_field = 0x7ff0000000000000;
    const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & exponent_field);
    return power < 0x1p-126 ? 0x1p-126 : power > 0x1p300 ? 0x1p300 : power;
  }

  static double larger(double a, double b) { return a > b ? a : b; }
  static double cut(double value, double step) { return std::trunc(value / step) * step; }
  static double rounded_down(double value, double step) { return std::floor(value / step) * step; }

  double product(size_t k, size_t lane) const {
    return static_cast<double>(first_[k].values[0]) * second_[k].values[lane];
  }

  // Raises `powers` to the largest among the terms `from`, `from + stride` and so on, and gives the
  // sum of those terms, each cut at that exponent.
  template <bool MayOverflow>
  Doubles aligned_sum(Doubles& powers, size_t from, size_t stride) const {
    for (size_t k = from; k < first_.size(); k += stride) {
      const double own = first_[k].powers[0];
      for (size_t i = 0; i < Lanes; ++i) powers[i] = larger(own * second_[k].powers[i], powers[i]);
    }
    const double step = step_at(unit_.aligned_bits);
    Doubles steps_in_one;
    for (size_t i = 0; i < Lanes; ++i) steps_in_one[i] = 1 / (powers[i] * step);
    Doubles sums = {};
    for (size_t k = from; k < first_.size(); k += stride) {
      for (size_t i = 0; i < Lanes; ++i) {
        const double exact = product(k, i);
        const double term = MayOverflow && std::abs(exact) >= 0x1p128 ? exact * INFINITY : exact;
        sums[i] += std::trunc(term * steps_in_one[i]);
      }
    }
    for (size_t i = 0; i < Lanes; ++i) sums[i] *= powers[i] * step;
    return sums;
  }

  void add_truncating(Accumulators& sums) const {
    const double aligned_step = step_at(unit_.aligned_bits);
    const double kept_step = step_at(unit_.kept_bits);
    const double least = unit_.least_power;
    Doubles powers;
    for (size_t i = 0; i < Lanes; ++i) powers[i] = sums[i] == 0 ? least : power_of(sums[i]);
    const Doubles products = aligned_sum<false>(powers, 0, 1);
    for (size_t i = 0; i < Lanes; ++i) {
      const double total = products[i] + cut(sums[i], powers[i] * aligned_step);
      sums[i] = static_cast<float>(cut(total, power_of(total) * kept_step));
    }
  }

  void add_in_two_stages(Accumulators& sums) const {
    constexpr int bits_of_the_products = 31;
    const double step = step_at(unit_.aligned_bits);
    const bool is_fp8 = unit_.inputs == MatrixUnit::Inputs::fp8;
    Doubles powers;
    powers.fill(unit_.least_power);
    Doubles odd_powers = powers;
    Doubles products = aligned_sum<true>(powers, 0, is_fp8 ? 2 : 1);
    if (is_fp8) {
      const Doubles odd = aligned_sum<true>(odd_powers, 1, 2);
      for (size_t i = 0; i < Lanes; ++i) {
        powers[i] = larger(powers[i], odd_powers[i]);
        products[i] =
            rounded_down(products[i], powers[i] * step) + rounded_down(odd[i], powers[i] * step);
      }
    }
    // In fp8 an accumulator that lies wholly below the step is dropped, even a negative one.
    const double least_share = is_fp8 ? step / 2 : 0;
    for (size_t i = 0; i < Lanes; ++i) {
      const double own = power_of(sums[i]);
      const double power = larger(powers[i], own);
      const double kept = own < power * least_share ? 0 : sums[i];
      sums[i] =
          static_cast<float>(rounded_down(products[i], power * step_at(bits_of_the_products)) +
                             rounded_down(kept, power * step));
    }
  }

  void add_pairwise(Accumulators& sums) const {
    const auto flushed = [](float x) { return std::abs(x) < FLT_MIN ? x * 0 : x; };
    std::array<Accumulators, 4> terms = {};
    for (size_t k = 0; k < first_.size(); ++k) {
      for (size_t i = 0; i < Lanes; ++i) terms[k][i] = flushed(static_cast<float>(product(k, i)));
    }
    for (size_t i = 0; i < Lanes; ++i) {
      const float block =
          flushed(flushed(terms[0][i] + terms[1][i]) + flushed(terms[2][i] + terms[3][i]));
      sums[i] = flushed(flushed(sums[i]) + block);
    }
  }

  const MatrixUnit& unit_;
  std::span<const UnitFactors<1>> first_;
  const UnitFactors<Lanes>* second_;
};

// Adds all the products to `sums`, a block at a time.
template <size_t Lanes>
void accumulate(const MatrixUnit& unit, std::span<const UnitFactors<1>> first,
                const UnitFactors<Lanes>* second, std::array<float, Lanes>& sums) {
  for (size_t k = 0; k < first.size(); k += unit.block) {
    const auto block = first.subspan(k, std::min<size_t>(unit.block, first.size() - k));
    UnitBlock<Lanes>(unit, block, second + k).add_to(sums);
  }
}

// Operands of one type, as the unit takes them.
template <class Values>
std::vector<UnitFactors<1>> unit_factors(const MatrixUnit& unit, Type type, const Values& values) {
  std::vector<UnitFactors<1>> factors(values.size());
  const auto smallest_normal = static_cast<float>(info_of(type).smallest_normal);
  for (size_t k = 0; k < factors.size(); ++k)
    factors[k].set(0, unit, static_cast<float>(values[k]), smallest_normal);
  return factors;
}

// a·b + c
inline float dot_on(const MatrixUnit& unit, Type type, std::span<const float> a,
                    std::span<const float> b, float c = 0) {
  std::array sum = {c};
  accumulate<1>(unit, unit_factors(unit, type, a), unit_factors(unit, type, b).data(), sum);
  return sum[0];
}

}  // namespace ulpgate::sdk
