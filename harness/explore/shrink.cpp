#include "explore/shrink.h"

#include "cases/sweep.h"
#include "explore/simpler.h"

namespace ulpgate {
namespace {

bool fails_alike(const Attempt& now, const Attempt& before) {
  return is_wrong(now.verdict()) && symptom_of(now.findings) == symptom_of(before.findings);
}

// A step that has just helped is likely to help again, so the search goes on from its place.
void shrink_case(Executor& executor, Failure& failure, const AttemptOptions& options,
                 std::vector<Case> (*simpler)(const Case&)) {
  std::vector<Case> cases = simpler(failure.source);
  for (size_t next = 0, tried = 0; tried < cases.size();) {
    next %= cases.size();
    const Job job = {&failure.target, instances_on(cases[next], failure.target.platform).front()};
    Attempt done = executor.attempt(job, options);
    if (fails_alike(done, failure.attempt) &&
        done.record.implementation == failure.attempt.record.implementation) {
      failure.source = std::move(cases[next]);
      failure.attempt = std::move(done);
      cases = simpler(failure.source);
      tried = 0;
    } else {
      ++next;
      ++tried;
    }
  }
}

void shrink_variant(Executor& executor, Failure& failure, const AttemptOptions& options) {
  const std::vector<std::function<void(Variant&)>> plainer = {
      // Another architecture has other kernels, with other faults.
      [&](Variant& variant) {
        if (!failure.target.launch.is_foreign()) variant.cpu.clear();
      },
      [](Variant& variant) {
        variant = {
            .threads = variant.threads, .isa = variant.isa, .cpu = variant.cpu, .gpu = variant.gpu};
      },
      [](Variant& variant) { variant.isa.clear(); },
      [](Variant& variant) { variant.threads = std::min(variant.threads, 2); },
      [](Variant& variant) { variant.threads = 1; }};
  for (const auto& simplify : plainer) {
    Variant variant = failure.target.launch.variant;
    simplify(variant);
    if (variant.flags() == failure.target.launch.variant.flags()) continue;
    const std::optional<Target> target = neighbour(failure.target, variant);
    if (target && fails_alike(executor.attempt_afresh({&*target, failure.job().instance}, options),
                              failure.attempt))
      failure.target = *target;
  }
}

}  // namespace

void shrink(Executor& executor, Failure& failure, const AttemptOptions& options) {
  const AttemptOptions quick = {.explain = Explain::no, .repeats = options.repeats};
  // Sizes such as K and 2*K+8 can only fall together, so their names come first.
  shrink_case(executor, failure, quick, smaller_points);
  failure.lowered_sweep = failure.source.sweep;
  failure.source = without_sweep(std::move(failure.source));
  shrink_case(executor, failure, quick, simpler_cases);
  executor.dismiss(failure.target);
  shrink_variant(executor, failure, quick);
  Attempt last = executor.attempt_afresh(failure.job(), options);
  if (is_wrong(last.verdict())) failure.attempt = std::move(last);
}

}  // namespace ulpgate
