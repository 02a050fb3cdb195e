#include "peers.h"

#include <algorithm>
#include <array>

#include "ops/op.h"

namespace ulpgate {

Peers::Peers(const Problem& problem, const Tensors& inputs)
    : dtype_(problem.dtype),
      is_product_(problem.op.starts_with("matmul") || problem.op.starts_with("conv") ||
                  problem.op == "attention") {
  const Context context = {problem, inputs, {problem.dtype}};
  for (const auto& output : problem.outputs) {
    const Reference reference = reference_for(context, output.first);
    for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
      reference.evaluate(tile, [&](const Indices& indices, const Noisy& block) {
        const Expected expected = block.expected();
        for (size_t i = 0; i < indices.size(); ++i) {
          if (expected.error_bound[i] == INFINITY) continue;
          values_.push_back({output.first, indices[i], expected.value[i],
                             expected.low.empty() ? 0 : expected.low[i]});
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
  const double rtol = std::array{1e-7, 1.3e-6, 1e-3, 1.6e-2}.at(static_cast<size_t>(dtype_));
  long double energy = 0;
  for (const Value& value : values_)
    energy += std::isfinite(value.exact) ? square<long double>(value.exact) : 0;
  const long double squared_error = square<long double>(rms_error(outputs)) * values_.size();
  return {
      {"torch.testing's defaults", !are_close(outputs, rtol, dtype_ == DType::f64 ? 1e-7 : 1e-5)},
      {"rtol = atol = 1e-3", !are_close(outputs, 1e-3, 1e-3)},
      {"normalised MSE, as in ggml", squared_error > (is_product_ ? 5e-4 : 1e-7) * energy}};
}

}  // namespace ulpgate
