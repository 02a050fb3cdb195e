#include "workload.h"

#include <algorithm>

#include "cpu_seconds.h"
#include "judge/judge.h"
#include "ops/context.h"
#include "ops/probe.h"
#include "support/allocator.h"

namespace ulpgate {
namespace {

constexpr int rounds = 5;
constexpr JudgeOptions as_in_a_run = {Explain::briefly, Sampling::if_large};

void require_pass(const Finding& finding) {
  if (finding.verdict != Verdict::pass) throw std::logic_error("the reference did not pass");
}

}  // namespace

Workload::Workload(Case source, Share share)
    : source_(std::move(source)),
      share_(share),
      instance_(instances_on(source_, {}).front()),
      problem_(problem_of(instance_)),
      inputs_(make_inputs(instance_, problem_)),
      outputs_(reference_outputs(context_for(problem_, inputs_))) {
  keep_freed_memory();
  if (share == Share::budget) return;
  fill_probe(problem_, inputs_, 1);
  probe_outputs_ = reference_outputs(context_for(problem_, inputs_));
}

double Workload::seconds_to_judge() const {
  return cpu_seconds([&] {
    const Tensors inputs = share_ == Share::all ? make_inputs(instance_, problem_) : inputs_;
    judge(context_for(problem_, inputs), outputs_, {}, as_in_a_run, require_pass);
    if (share_ == Share::budget) return;
    fill_probe(problem_, inputs, 1);
    judge_probe(context_for(problem_, inputs), probe_outputs_, {}, as_in_a_run, require_pass);
  });
}

double median_ratio(const Workload& workload, const Workload& base) {
  std::vector<double> ratios(rounds);
  for (double& ratio : ratios) ratio = workload.seconds_to_judge() / base.seconds_to_judge();
  std::ranges::sort(ratios);
  return ratios[rounds / 2];
}

}  // namespace ulpgate
