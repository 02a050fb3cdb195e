// Prints digests of generated cases, their inputs and the references of products, and the verdicts
// on outputs from right to wrong. scripts/test-arm compares what it prints on x86 with what it
// prints on Arm.
#include <fmt/format.h>

#include "cases/generate.h"
#include "cases/write_case.h"
#include "common/sample.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

// The NaN that arithmetic makes is negative on x86 and positive on Arm.
uint64_t hash_of(std::vector<double> values, uint64_t seed) {
  for (double& value : values) value = std::isnan(value) ? NAN : value;
  return hash(std::as_bytes(std::span(values)), seed);
}

Tensors off_by(double deviations, const Sample& sample,
               const std::map<std::string, Expected>& references) {
  Tensors outputs;
  for (const auto& [name, output] : sample.problem.outputs) {
    std::vector<double> values = references.at(name).value;
    for (size_t i = 0; i < values.size(); ++i)
      values[i] += (i % 2 == 0 ? deviations : -deviations) * references.at(name).deviation[i];
    outputs.emplace(name, Tensor::of(output.dtype, output.shape, values));
  }
  return outputs;
}

void print_digests(const Op& op, const Sample& sample) {
  const Instance instance = instances_on(sample.source, {}).front();
  const auto print = [&](const char* what, const auto& digest) {
    fmt::print("{} {} {}\n", what, instance.id(), digest);
  };
  print("case", digest(render_case(instance)));
  print("inputs", digest(sample.inputs));
  std::map<std::string, Expected> references;
  uint64_t reference = 0;
  for (const auto& output : sample.problem.outputs) {
    const Expected& expected = references[output.first] = sample.expected(output.first);
    for (const auto& part :
         {expected.value, expected.low, expected.deviation, expected.error_bound})
      reference = hash_of(part, reference);
  }
  // An epilogue may hold any function.
  if (op.longest_sum && sample.problem.epilogue.empty()) print("product", reference);
  Words verdicts;
  for (const double deviations : {0.0, 1.1, 2.3, 4.7, 9.1, 37.0})
    verdicts.push_back(
        name_of(sample.judged_outputs(off_by(deviations, sample, references)).verdict));
  print("verdicts", join(verdicts, " "));
}

}  // namespace
}  // namespace ulpgate::test

int main() {
  using namespace ulpgate;
  const std::vector<DType> floats = {DType::f64, DType::f32, DType::f16, DType::bf16};
  const std::vector<DType> narrow = {DType::i8, DType::u4, DType::f8e4m3, DType::f4e2m1};
  for (const std::string& name : op_names()) {
    const Op& op = *find_op(name);
    for (uint64_t seed = 1; seed <= 24; ++seed) {
      const Variety variety = {seed % 4 == 0 ? narrow : floats, true, true, seed % 3 == 0, true};
      test::print_digests(op, test::Sample(generated_case(op, seed, variety)));
    }
  }
}
