#include "reference/operand_noise.h"

namespace ulpgate {
namespace {

// Absent where they are zero throughout.
struct NoiseTensors {
  std::optional<Tensor> deviations;
  std::optional<Tensor> bounds;
};

NoiseTensors noise_tensors(const Noisy* operand, double roundoff) {
  if (operand == nullptr) return {};
  const size_t count = operand->size();
  const Tensor deviations(DType::f64, {static_cast<int64_t>(count)});
  const Tensor bounds(DType::f64, deviations.shape());
  auto* const deviation = deviations.data<double>();
  auto* const bound = bounds.data<double>();
  operand->visit([&]<class Real>(const Triples<Real>& x) {
    for_each_index(count, [&, deviation, bound](size_t i) {
      // The reference's own product takes doubles.
      const auto cut = static_cast<double>(x.value[i] - static_cast<double>(x.value[i]));
      const auto own = static_cast<double>(x.error_bound[i]);
      // A negligible bound counts as a deviation, which saves a product.
      bound[i] = own < negligible_bound ? 0 : own;
      deviation[i] = (static_cast<double>(square_root(x.variance[i])) +
                      (own < negligible_bound ? own : 0) + (finite(cut) ? std::abs(cut) : 0)) /
                     roundoff;
    });
  });
  const auto unless_zero = [&](const Tensor& tensor) {
    const double largest =
        max_over(count, [at = tensor.data<double>()](size_t i) { return at[i]; });
    return largest > 0 ? std::optional(tensor) : std::nullopt;
  };
  return {unless_zero(deviations), unless_zero(bounds)};
}

void drop_signs(const Panels& panels) {
  for_each_index(panels.lines() * panels.depth(),
                 [values = panels.line(0)](size_t i) { values[i] = std::abs(values[i]); });
}

// Calls `visit` with the packed operands of each nest, a block of terms at a time.
template <class Visit>
void for_each_pair(const std::vector<LoopNest>& nests, const Positions& rows,
                   const Positions& columns, Visit visit) {
  Panels a;
  Panels b;
  for (const LoopNest& nest : nests) {
    for (int64_t first = 0; first < turns_of(nest.depth); first += tile_depth) {
      const Positions depth = positions_of(nest.depth, first, tile_depth);
      pack(nest.a, &Position::a, rows, depth, a);
      nest.pack_b(columns, depth, b);
      visit(a, b);
    }
  }
}

}  // namespace

std::shared_ptr<const OperandNoise> OperandNoise::of(const LoopNest& nest, const Context& context) {
  if (context.computed.empty()) return nullptr;
  const auto noise = std::make_shared<OperandNoise>();
  noise->roundoff_ = accumulator_format(context.model.accumulator).unit_roundoff();
  const NoiseTensors of_a = noise_tensors(context.noise_of(nest.a), noise->roundoff_);
  const NoiseTensors of_b = noise_tensors(context.noise_of(nest.b), noise->roundoff_);
  const auto add = [&](std::vector<LoopNest>& nests, const std::optional<Tensor>& a,
                       const std::optional<Tensor>& b) {
    if (!a || !b) return;
    LoopNest& added = nests.emplace_back(nest);
    added.a = *a;
    added.b = *b;
  };
  add(noise->of_deviations_, of_a.deviations, nest.b);
  add(noise->of_deviations_, nest.a, of_b.deviations);
  add(noise->of_bounds_, of_a.bounds, nest.b);
  add(noise->of_bounds_, nest.a, of_b.bounds);
  add(noise->of_bounds_, of_a.bounds, of_b.bounds);
  if (nest.bias) noise->bias_ = context.noise_of(*nest.bias);
  return noise;
}

Sink OperandNoise::added_to(const Sink& sink, const Positions& rows,
                            const Positions& columns) const {
  const int64_t height = round_up(std::ssize(rows), row_multiple);
  const int64_t width = round_up(std::ssize(columns), column_multiple);
  OperandStats stats(height, width, {0, INFINITY});
  for_each_pair(of_deviations_, rows, columns, [&](Panels& a, Panels& b) { stats.add(a, b); });
  std::vector<double> bounds(height * width);
  for_each_pair(of_bounds_, rows, columns, [&](Panels& a, Panels& b) {
    drop_signs(a);
    drop_signs(b);
    multiply(a, b, bounds.data());
  });
  return [&, width, squares = std::move(stats.squares), bounds = std::move(bounds),
          row = size_t{0}](const Indices& indices, const Noisy& sums) mutable {
    sink(indices, sums.visit([&]<class Real>(Triples<Real> all) {
      for (size_t i = 0; i < all.size(); ++row) {
        for (size_t column = 0; column < columns.size(); ++column, ++i) {
          Triple<Real> added = {0, 0, 0};
          if (bias_ != nullptr)
            added = bias_->as<Real>().get(rows[row].bias + columns[column].bias);
          added.variance += squares[row * width + column] * square(roundoff_);
          added.error_bound += bounds[row * width + column];
          if (!finite(added.error_bound)) {
            all.error_bound[i] = INFINITY;
          } else if (finite(all.value[i])) {
            all.variance[i] += added.variance;
            all.error_bound[i] += added.error_bound;
          }
        }
      }
      return Noisy(std::move(all));
    }));
  };
}

}  // namespace ulpgate
