#include "common/sample.h"

#include "cases/read_case.h"
#include "report/findings.h"
#include "support/simd.h"

// After simd.h, which chooses the targets.
#include <hwy/highway.h>

namespace ulpgate::test {
namespace {

Judged collect(const std::function<void(const FindingSink&)>& judging) {
  Findings findings;
  judging([&](Finding finding) { findings.add(std::move(finding)); });
  const Assessment& first = *findings.begin()->as<Assessment>();
  return {findings.verdict(), join(describe(findings), "\n"),
          first.error,        first.error.values < first.total,
          first.unlimited,    first.admitted};
}

}  // namespace

Sample::Sample(const std::string& keys)
    : Sample(
          read_case(JsonNode::parse(R"({"name": "sample", )" + keys + "}", "sample"), "sample")) {}

Sample::Sample(Case generated) : source(std::move(generated)) {
  const Instance instance = instances_on(source, {}).front();
  problem = problem_of(instance);
  inputs = make_inputs(instance, problem);
}

Expected Sample::expected(const std::string& output) const {
  const Context context = context_for(problem, inputs);
  const Reference reference = reference_for(context, output);
  const std::vector<double> blank(element_count(problem.outputs.at(output).shape), NAN);
  Expected whole = {blank, std::vector<double>(blank.size()), blank, blank};
  for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      const Expected part = values.expected();
      for (size_t i = 0; i < indices.size(); ++i) {
        whole.value.at(indices[i]) = part.value.at(i);
        whole.deviation[indices[i]] = part.deviation[i];
        whole.error_bound[indices[i]] = part.error_bound[i];
        if (!part.low.empty()) whole.low[indices[i]] = part.low[i];
      }
    });
  }
  return whole;
}

Tensors Sample::ideal_outputs() const { return reference_outputs(context_for(problem, inputs)); }

Context Sample::context() const {
  return context_for(problem, inputs, source.settings.arithmetic.value_or(Arithmetic()));
}

Judged Sample::judged_outputs(const Tensors& outputs, const JudgeOptions& options) const {
  const Tolerance tolerance = source.settings.tolerance.value_or(Tolerance());
  return collect(
      [&](const FindingSink& sink) { judge(context(), outputs, tolerance, options, sink); });
}

Judged Sample::probed(const Tensors& outputs, const JudgeOptions& options) const {
  return collect(
      [&](const FindingSink& sink) { judge_probe(context(), outputs, {}, options, sink); });
}

Judged Sample::judged(const std::vector<double>& values) const {
  return judged_outputs(
      {{"y", Tensor::of(problem.outputs.at("y").dtype, problem.outputs.at("y").shape, values)}});
}

std::multiset<int64_t> positions_in(const Reference& reference) {
  std::multiset<int64_t> positions;
  for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
    reference.evaluate(
        tile, [&](const Indices& at, const Noisy&) { positions.insert(at.begin(), at.end()); });
  }
  return positions;
}

void on_each_simd_target(const std::function<void()>& check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    if (hwy::SupportedTargets() != target) throw std::runtime_error("the target did not change");
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace ulpgate::test
