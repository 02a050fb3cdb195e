#include "peers.h"

#include <algorithm>

#include "ops/context.h"

namespace ulpgate {

Peers::Peers(const Problem& problem, const Tensors& inputs)
    : dtype_(problem.outputs.begin()->second.dtype),
      is_product_(problem.op.starts_with("matmul") || problem.op.starts_with("conv") ||
                  problem.op == "attention") {
  const Context context = context_for(problem, inputs);
  for (const auto& output : problem.outputs) {
    const Reference reference = reference_for(context, output.first);
    for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
      reference.evaluate(tile, [&](const Indices& indices, const Noisy& block) {
        const Expected expected = block.expected();
        for (size_t i = 0; i < indices.size(); ++i) {
          const double exact = expected.value[i];
          if (expected.error_bound[i] == INFINITY ||
              (std::isnan(exact) && !info_of(dtype_).has_nan()))
            continue;
          // Beside a coarse type's own rounding, no fault would count.
          const bool coarse = !is_plain_float(dtype_);
          values_.push_back({output.first, indices[i], coarse ? round_to(dtype_, exact) : exact,
                             expected.low.empty() || coarse ? 0 : expected.low[i]});
        }
      });
    }
  }
}

double Peers::error_of(const Value& value, const Tensors& outputs) const {
  if (outputs.empty()) return INFINITY;
  const double actual = outputs.at(value.output).at(value.index);
  if (std::isfinite(actual - value.exact)) return std::abs(actual - value.exact - value.low);
  return actual == round_to(dtype_, value.exact) || (std::isnan(actual) && std::isnan(value.exact))
             ? 0
             : INFINITY;
}

bool Peers::are_close(const Tensors& outputs, double rtol, double atol) const {
  return std::ranges::all_of(values_, [&](const Value& value) {
    const double error = error_of(value, outputs);
    return error == 0 || (std::isfinite(error) && error <= atol + rtol * std::abs(value.exact));
  });
}

double Peers::rms_error(const Tensors& outputs) const {
  long double squares = 0;
  for (const Value& value : values_) squares += square<long double>(error_of(value, outputs));
  return values_.empty() ? 0 : static_cast<double>(std::sqrt(squares / values_.size()));
}

std::map<std::string, bool> Peers::objections(const Tensors& outputs) const {
  // It compares other types exactly.
  const std::map<DType, std::pair<double, double>> defaults = {{DType::f64, {1e-7, 1e-7}},
                                                               {DType::f32, {1.3e-6, 1e-5}},
                                                               {DType::f16, {1e-3, 1e-5}},
                                                               {DType::bf16, {1.6e-2, 1e-5}}};
  const auto [rtol, atol] = defaults.contains(dtype_) ? defaults.at(dtype_) : std::pair(0.0, 0.0);
  long double energy = 0;
  for (const Value& value : values_)
    energy += std::isfinite(value.exact) ? square<long double>(value.exact) : 0;
  const long double squared_error = square<long double>(rms_error(outputs)) * values_.size();
  return {{"torch.testing's defaults", !are_close(outputs, rtol, atol)},
          {"rtol = atol = 1e-3", !are_close(outputs, 1e-3, 1e-3)},
          {"normalised MSE, as in ggml", squared_error > (is_product_ ? 5e-4 : 1e-7) * energy}};
}

}  // namespace ulpgate
