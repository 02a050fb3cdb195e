// Each gradient's reference against central differences of its forward reference.
#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

// The f64 references have over 100 bits, so a tiny step is both exact and accurate.
constexpr double step = 0x1p-30;

// The forward op of a gradient's sample, and the input that weighs its output.
struct Forward {
  Sample sample;
  std::string output;
  Tensor weights;

  // The change in the weighted output when `input` moves along `direction`, for each unit.
  long double slope(const std::string& input, const std::vector<double>& direction) {
    const Tensor original = sample.inputs.at(input);
    std::vector<Expected> sides;
    for (const double sign : {1, -1}) {
      std::vector<double> moved = original.gather(index_range(0, original.count()));
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += sign * step * direction[i];
      sample.inputs.at(input) = Tensor::of(DType::f64, original.shape(), moved);
      sides.push_back(sample.expected(output));
    }
    sample.inputs.at(input) = original;
    long double change = 0;
    for (int64_t i = 0; i < weights.count(); ++i) {
      change += weights.at(i) *
                ((sides[0].value[i] - sides[1].value[i]) + (sides[0].low[i] - sides[1].low[i]));
    }
    return change / (2 * step);
  }
};

Forward forward_of(const Sample& gradient) {
  Sample forward = gradient;
  const bool second = gradient.problem.op.ends_with("_grad_grad");
  forward.problem.op.erase(forward.problem.op.rfind("_grad"));
  if (second)
    return {forward, "dx",
            Tensor::of(DType::f64, gradient.problem.shape("x"),
                       std::vector<double>(gradient.inputs.at("x").count(), 1))};
  forward.problem.outputs = {{"y", gradient.problem.inputs.at("dy")}};
  return {forward, "y", gradient.inputs.at("dy")};
}

TEST_CASE("every gradient is the slope of its forward op") {
  int64_t checked = 0;
  for (const std::string& op : op_names()) {
    for (uint64_t seed = 1; seed <= 6 && op.ends_with("_grad"); ++seed) {
      const Sample gradient(generated_case(*find_op(op), seed, {.dtypes = {DType::f64}}));
      Forward forward = forward_of(gradient);
      for (const auto& [name, output] : gradient.problem.outputs) {
        const std::string problem = canonical_key(gradient.problem);
        CAPTURE(problem, name);
        const Tensor signs(DType::f64, output.shape);
        fill_tensor(signs, {Fill::Kind::probe, 2}, seed, name);
        const std::vector<double> direction = signs.gather(index_range(0, signs.count()));
        const std::vector<double> values = gradient.expected(name).value;
        long double predicted = 0;
        long double size = 1e-6;
        for (size_t i = 0; i < values.size(); ++i) {
          predicted += values[i] * direction[i];
          size += std::abs(values[i]);
        }
        CHECK(std::abs(forward.slope(name.substr(1), direction) - predicted) < 1e-6 * size);
        ++checked;
      }
    }
  }
  CHECK(checked > 150);
}

}  // namespace
}  // namespace ulpgate::test
