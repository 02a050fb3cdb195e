#include "noise/tensor_cores.h"

#include <ulpgate/matrix_unit_sum.hpp>

#include "tensor/shape.h"

namespace ulpgate {
namespace {

using sdk::MatrixUnit;

// Cut to TF32, each of two operands loses half a step on average, and a step is at most 2^-10 of
// it.
constexpr double loss_to_tf32 = 0x1p-10;

// A kernel adds in another order than the witness, and so errs by about this share more or less.
constexpr double spread_of_orders = 0.25;

struct UnitError {
  double of_operands = 0;  // that are cut or flushed, which is the same in any order
  double of_additions = 0;
  double largest_of_additions = 0;  // on the way
};

UnitError run(const MatrixUnit& unit, DType type, int64_t promote_every, const UnitTerms& terms) {
  const auto a = sdk::unit_factors(unit, type, terms.a);
  const auto b = sdk::unit_factors(unit, type, terms.b);
  const auto scale_at = [&](size_t k) { return terms.scales.empty() ? 1 : terms.scales[k]; };
  UnitError error;
  for (size_t first = 0, end = 0; first < a.size(); first = end) {
    do {
      ++end;
    } while (end < a.size() && scale_at(end) == scale_at(first) &&
             (promote_every == 0 || end % promote_every != 0));
    const double earlier = error.of_additions;
    std::array<float, 1> sum = {};
    double exact = 0;
    for (size_t k = first; k < end; k += unit.block) {
      const size_t count = std::min<size_t>(unit.block, end - k);
      sdk::accumulate<1>(unit, {&a[k], count}, &b[k], sum);
      for (size_t i = k; i < k + count; ++i) {
        const double product = static_cast<double>(a[i].values[0]) * b[i].values[0];
        exact += product;
        error.of_operands += scale_at(first) * (product - terms.a[i] * terms.b[i]);
      }
      error.of_additions = earlier + scale_at(first) * (sum[0] - exact);
      error.largest_of_additions =
          std::max(error.largest_of_additions, std::abs(error.of_additions));
    }
  }
  // What overflows, or is not finite, has rules of its own.
  return std::isfinite(error.of_operands + error.of_additions) ? error : UnitError();
}

// A kernel may start from the bias, unless it has to scale the sum first.
double start_of(const MatrixUnit& unit, double addend) {
  return unit.is_short() ? 0 : std::abs(addend);
}

// A computed operand beside the smallest normal number is flushed or not, as the kernel rounded it.
double terms_on_the_brink(DType type, const UnitTerms& terms, const std::vector<double>& products) {
  const FloatFormat format = format_of(type);
  const auto is_on_the_brink = [&](double operand) {
    return std::abs(std::abs(operand) / format.smallest_normal - 1) < 4 * format.unit_roundoff();
  };
  return sum_over(products.size(), [&](size_t k) {
    return is_on_the_brink(terms.a[k]) || is_on_the_brink(terms.b[k]) ? std::abs(products[k]) : 0;
  });
}

auto behaviour_of(const MatrixUnit* unit) {
  return std::tuple(unit->method, unit->block, unit->aligned_bits, unit->kept_bits);
}

}  // namespace

std::optional<DType> unit_operand_type(const std::vector<DType>& types) {
  if (std::ranges::all_of(types, [](DType type) { return is_integer(type); })) return std::nullopt;
  // Narrower operands are converted to the widest one's type.
  for (const DType type : {DType::f64, DType::f32, DType::bf16, DType::f16, DType::f8e5m2fnuz,
                           DType::f8e5m2, DType::f8e4m3fnuz}) {
    if (std::ranges::count(types, type) > 0) return type;
  }
  return DType::f8e4m3;
}

TensorCores::TensorCores(const NoiseModel& model, const Arithmetic& declared) {
  if (declared.tensor_cores.empty() || !model.unit_operands || model.exact_sums ||
      model.accumulator != DType::f32)
    return;
  const bool narrowed = model.unit_operands == DType::f32 && declared.inputs == "bf16";
  operands_ = narrowed ? DType::bf16 : *model.unit_operands;
  promote_every_ = declared.promote_every;
  for (const std::string& gpu : declared.tensor_cores) {
    const MatrixUnit* unit = sdk::find_matrix_unit(gpu, operands_);
    // Kernels convert fp8 for a GPU that has no unit for it.
    if (unit == nullptr && size_of(operands_) == 1) unit = sdk::find_matrix_unit(gpu, DType::f16);
    if (unit != nullptr) units_.push_back(unit);
  }
}

bool TensorCores::takes_tf32() const { return !units_.empty() && operands_ == DType::f32; }

bool TensorCores::has_short_accumulator() const {
  return std::ranges::any_of(units_, &MatrixUnit::is_short);
}

bool TensorCores::flushes() const {
  return std::ranges::count(units_, MatrixUnit::Method::pairwise, &MatrixUnit::method) > 0;
}

int64_t TensorCores::run_of(const MatrixUnit& unit, int64_t depth) const {
  if (unit.method != MatrixUnit::Method::truncating) return unit.block;
  return promote_every_ > 0 ? std::min(promote_every_, depth) : depth;
}

bool TensorCores::adds_like(const TensorCores& other) const {
  return promote_every_ == other.promote_every_ &&
         std::ranges::equal(units_, other.units_, {}, behaviour_of, behaviour_of);
}

Triple<double> TensorCores::noise(double products, double squares, double addend, double count,
                                  int64_t depth) const {
  Triple<double> most = {0, 0, 0};
  if (count == 0 || squares == 0) return most;
  // Terms of both signs are cut toward each other. This is 1 where they may all have one sign.
  const double one_sidedness = std::min(1.0, 2 * std::abs(products) / std::sqrt(count * squares));
  for (const MatrixUnit* unit : units_) {
    if (unit->method == MatrixUnit::Method::pairwise) continue;
    const int64_t run = run_of(*unit, depth);
    const auto runs = static_cast<double>(divide_up(depth, run));
    const double terms = std::min(count, static_cast<double>(run));
    const double blocks = std::min(count, static_cast<double>(divide_up(run, unit->block)));
    const double start = start_of(*unit, addend);
    const double mean_partial = start + std::abs(products) / 2;
    const double partial_squares = square(start) + square(products) / (3 * runs) + squares / 2;
    const double of_a_term = std::ldexp(1.0, -unit->aligned_bits);
    const double of_a_sum = std::ldexp(1.0, -unit->kept_bits);
    // A block's sum is of whole aligned steps. It loses the last of those only as it enters a
    // binade.
    const double of_sums = blocks * (of_a_sum - of_a_term) + std::sqrt(blocks) * of_a_term;
    const double drift = of_sums + one_sidedness * terms * of_a_term;
    const double scatter =
        (terms + blocks) * square(of_a_term) / 3 + blocks * square(of_a_sum) / 12;
    most.variance =
        std::max(most.variance, scatter * partial_squares + square(of_sums / 2) * squares / 12);
    most.error_bound = std::max(most.error_bound, drift * mean_partial);
  }
  if (takes_tf32()) most.error_bound += loss_to_tf32 * std::abs(products);
  return finite(most.variance + most.error_bound) ? most : Triple<double>{0, 0, 0};
}

Noisy TensorCores::widened(Noisy sums, const SumTotals& totals, int64_t depth) const {
  if (units_.empty()) return sums;
  Triples<double> all = sums.as<double>();
  for (size_t i = 0; i < all.size(); ++i) {
    const Triple<double> own =
        noise(totals.high[i], totals.squares[i], totals.addends[i], totals.terms[i], depth);
    all.variance[i] += own.variance;
    all.error_bound[i] += own.error_bound;
  }
  return Noisy(std::move(all));
}

// Many small terms of one sign may balance a few large ones of the other. Each loses about half a
// step, so that the sum drifts in any order, though it stays near zero.
double TensorCores::lopsided_loss(const MatrixUnit& unit, const std::vector<double>& products,
                                  double addend) const {
  constexpr double deviations_of_chance = 3;
  const int64_t depth = std::ssize(products);
  const auto runs = static_cast<double>(divide_up(depth, run_of(unit, depth)));
  const double partial =
      start_of(unit, addend) +
      std::abs(sum_over(depth, [&](size_t k) { return products[k]; })) / (2 * runs) +
      std::sqrt(sum_over(depth, [&](size_t k) { return square(products[k]); }) / runs);
  const double half_step = std::ldexp(partial, -unit.aligned_bits - 1);
  const auto loss = [&](size_t k) { return std::clamp(products[k], -half_step, half_step); };
  return std::abs(sum_over(depth, loss)) -
         deviations_of_chance *
             std::sqrt(sum_over(depth, [&](size_t k) { return square(loss(k)); }));
}

Triple<double> TensorCores::widened(Triple<double> sum, const UnitTerms& terms,
                                    Witness witness) const {
  if (units_.empty() || !finite(sum.value) || terms.a.empty()) return sum;
  std::vector<double> products(terms.a.size());
  for (size_t k = 0; k < products.size(); ++k)
    products[k] = terms.a[k] * terms.b[k] * (terms.scales.empty() ? 1 : terms.scales[k]);
  const Triple<double> own =
      noise(sum_over(products.size(), [&](size_t k) { return products[k]; }),
            sum_over(products.size(), [&](size_t k) { return square(products[k]); }), terms.addend,
            static_cast<double>(std::ssize(products) - std::ranges::count(products, 0)),
            std::ssize(products));
  sum.variance += own.variance;
  sum.error_bound += own.error_bound;
  if (witness == Witness::no) return sum;
  double real = 0;
  double deviation = std::sqrt(sum.variance);
  for (const MatrixUnit* unit : units_) {
    const UnitError error = run(*unit, operands_, promote_every_, terms);
    real = std::max(real, std::abs(error.of_operands) + error.largest_of_additions);
    deviation = std::max(deviation, lopsided_loss(*unit, products, terms.addend) - own.error_bound);
  }
  if (flushes()) sum.error_bound += terms_on_the_brink(operands_, terms, products);
  const double beyond = real - own.error_bound;
  sum.error_bound += std::max(beyond - deviation, 0.0);
  sum.variance = square(std::max(deviation, spread_of_orders * beyond));
  return sum;
}

double TensorCores::error_of(const UnitTerms& terms) const {
  if (units_.empty()) return 0;
  const UnitError error = run(*units_.front(), operands_, promote_every_, terms);
  return error.of_operands + error.of_additions;
}

bool involves_tensor_cores(const NoiseModel& model) {
  return TensorCores(model) || (model.emulated != nullptr && TensorCores(model, *model.emulated));
}

Triple<double> on_tensor_cores(Triple<double> sum, const UnitTerms& terms, const NoiseModel& model,
                               Witness witness) {
  sum = TensorCores(model).widened(sum, terms, witness);
  if (model.emulated != nullptr) sum.value += TensorCores(model, *model.emulated).error_of(terms);
  return sum;
}

}  // namespace ulpgate
