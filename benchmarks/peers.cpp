#include "peers.h"

#include <algorithm>

#include "ops/context.h"

namespace ulpgate {

Peers::Peers(const Problem& problem, const Tensors& inputs, Tensors eager)
    : is_product_(problem.op.starts_with("matmul") || problem.op.starts_with("conv") ||
                  problem.op.starts_with("attention")),
      eager_(std::move(eager)) {
  const Context context = context_for(problem, inputs);
  for (const auto& output : problem.outputs) {
    if (pools_.empty() || !eager_.empty()) pools_.emplace_back();
    const DType dtype = output.second.dtype;
    const Reference reference = reference_for(context, output.first);
    for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
      reference.evaluate(tile, [&](const Indices& indices, const Noisy& block) {
        const Expected expected = block.expected();
        for (size_t i = 0; i < indices.size(); ++i) {
          const double exact = expected.value[i];
          // Fused problems have no special values, so a value that the judge leaves open counts.
          if ((expected.error_bound[i] == INFINITY && eager_.empty()) ||
              (std::isnan(exact) && !info_of(dtype).has_nan()))
            continue;
          // Beside a coarse type's own rounding, no fault would count.
          const bool coarse = !is_plain_float(dtype);
          pools_.back().push_back({output.first, dtype, indices[i],
                                   coarse ? round_to(dtype, exact) : exact,
                                   expected.low.empty() || coarse ? 0 : expected.low[i]});
        }
      });
    }
  }
}

double Peers::error_of(const Value& value, const Tensors& outputs) {
  if (outputs.empty()) return INFINITY;
  const double actual = outputs.at(value.output).at(value.index);
  if (std::isfinite(actual - value.exact)) return std::abs(actual - value.exact - value.low);
  return actual == round_to(value.dtype, value.exact) ||
                 (std::isnan(actual) && std::isnan(value.exact))
             ? 0
             : INFINITY;
}

double Peers::largest_error(const Values& values, const Tensors& outputs) {
  double largest = 0;
  for (const Value& value : values) largest = std::max(largest, error_of(value, outputs));
  return largest;
}

double Peers::rms_error(const Values& values, const Tensors& outputs) {
  long double squares = 0;
  for (const Value& value : values) squares += square<long double>(error_of(value, outputs));
  return values.empty() ? 0 : static_cast<double>(std::sqrt(squares / values.size()));
}

std::vector<double> Peers::rms_errors(const Tensors& outputs) const {
  std::vector<double> errors(pools_.size());
  for (size_t i = 0; i < pools_.size(); ++i) errors[i] = rms_error(pools_[i], outputs);
  return errors;
}

bool Peers::is_close(const Value& value, const Tensors& outputs, double rtol, double atol) {
  const double error = error_of(value, outputs);
  return error == 0 || (std::isfinite(error) && error <= atol + rtol * std::abs(value.exact));
}

bool Peers::is_close_by_default(const Value& value, const Tensors& outputs) {
  // torch.testing compares other types exactly.
  static const std::map<DType, std::pair<double, double>> defaults = {
      {DType::f64, {1e-7, 1e-7}},
      {DType::f32, {1.3e-6, 1e-5}},
      {DType::f16, {1e-3, 1e-5}},
      {DType::bf16, {1.6e-2, 1e-5}}};
  const auto [rtol, atol] =
      defaults.contains(value.dtype) ? defaults.at(value.dtype) : std::pair(0.0, 0.0);
  return is_close(value, outputs, rtol, atol);
}

std::map<std::string, bool> Peers::objections(const Tensors& outputs) const {
  if (!eager_.empty()) return objections_by_eager(outputs);
  const Values& values = pools_.front();
  bool beyond_defaults = false;
  bool beyond_fixed = false;
  long double energy = 0;
  for (const Value& value : values) {
    beyond_defaults = beyond_defaults || !is_close_by_default(value, outputs);
    beyond_fixed = beyond_fixed || !is_close(value, outputs, 1e-3, 1e-3);
    energy += std::isfinite(value.exact) ? square<long double>(value.exact) : 0;
  }
  const long double squared_error = square<long double>(rms_error(values, outputs)) * values.size();
  return {{"torch.testing's defaults", beyond_defaults},
          {"rtol = atol = 1e-3", beyond_fixed},
          {"normalised MSE, as in ggml", squared_error > (is_product_ ? 5e-4 : 1e-7) * energy}};
}

std::map<std::string, bool> Peers::objections_by_eager(const Tensors& outputs) const {
  bool far = false;
  bool worse = false;
  for (const Values& values : pools_) {
    far = far || !std::ranges::all_of(values, [&](const Value& value) {
            const double eager = eager_.at(value.output).at(value.index);
            return is_close_by_default({value.output, value.dtype, value.index, eager, 0}, outputs);
          });
    worse = worse || largest_error(values, outputs) > 2 * largest_error(values, eager_);
  }
  return {{"assert_close", far}, {"twice the eager error", worse}};
}

}  // namespace ulpgate
