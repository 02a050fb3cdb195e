// What is made of a step's calls. step_run.cpp makes them.
#include <algorithm>

#include "call/step_run.h"
#include "ops/context.h"
#include "ops/op.h"
#include "support/digits.h"
#include "worker/padding.h"

namespace ulpgate {
namespace {

// The output that stands for a result is one that failed, or else the worst of those that have
// enough values for a steady rms.
auto how_telling(const Assessment& assessment) {
  return std::tuple(assessment.verdict == Verdict::fail, assessment.error.values >= 64,
                    assessment.error.rms);
}

}  // namespace

void note_errors(const std::vector<Finding>& findings, Record& record) {
  const Assessment* most_telling = nullptr;
  for (const Finding& finding : findings) {
    const Assessment& assessment = *finding.as<Assessment>();
    if (most_telling == nullptr || how_telling(assessment) > how_telling(*most_telling))
      most_telling = &assessment;
    record.error = for_record(most_telling->error);
    record.errors[finding.output] = for_record(assessment.error);
    record.sampled = record.sampled || assessment.error.values < assessment.total;
    record.unlimited += finding.call == 1 ? assessment.unlimited : 0;
    if (assessment.verdict == Verdict::pass)
      record.admitted = std::max(record.admitted, to_digits(assessment.admitted, 2));
  }
}

Context StepRun::context_of(const Call& call) const {
  return context_for(problem_, call.inputs, record_.arithmetic);
}

// A graph's tolerance is for its end result.
Tolerance StepRun::tolerance() const {
  return place_ ? Tolerance() : shared_.job.instance.settings->tolerance;
}

void StepRun::judge_calls() {
  bool earlier_was_wrong = false;
  for (Call& call : std::exchange(unjudged_, {})) {
    if (call.data == Data::probe) {
      judge_exact_probe(call);
    } else if (earlier_was_wrong) {
      continue;
    } else if (call.data == Data::other) {
      judge_other_data(call);
      if (call.wrong) keep_for_a_bundle(call);
    } else if (call.number > 1) {
      judge_repeat(call);
    } else {
      judge_own_data(call);
    }
    earlier_was_wrong = earlier_was_wrong || call.wrong;
  }
}

// Misused memory fails a result whatever its values, which are then judged only to say more.
void StepRun::judge_own_data(Call& call) {
  const AttemptOptions& options = shared_.options;
  if (!call.returned || !call.inputs_intact || !options.judge) return;
  if (op_of(problem_) == nullptr) return judge_without_reference(call);
  std::vector<Finding> findings;
  judge(context_of(call), call.outputs, tolerance(), {options.explain, options.sampling},
        [&](Finding finding) {
          const Assessment& assessment = *finding.as<Assessment>();
          tolerance_is_wider_ =
              tolerance_is_wider_ || assessment.tolerance_is_wider || !assessment.within_budget;
          call.wrong = call.wrong || is_wrong(finding.verdict);
          finding.call = call.number;
          add(finding, Data::own, call.number);
          findings.push_back(std::move(finding));
        });
  if (call.number == 1 || call.wrong) note_errors(findings, record_);
}

// The first call meets the golden output later. A repeat must be near the first call, unless both
// are near that.
void StepRun::judge_without_reference(Call& call) {
  if (call.number == 1) return;
  const auto misses_of = [&](const Tensors& expected, const Tensors& outputs) {
    std::vector<Finding> misses;
    judge_against(expected, outputs, tolerance(), [&](Finding finding) {
      finding.check = Check::repeat;
      if (is_wrong(finding.verdict)) misses.push_back(std::move(finding));
    });
    return misses;
  };
  for (const BaselineLine& stored : shared_.job.stored) {
    const Tensors& golden = stored.record.golden;
    if (misses_of(golden, call.outputs).empty() && misses_of(golden, outputs_).empty()) return;
  }
  for (const Finding& miss : misses_of(outputs_, call.outputs)) {
    call.wrong = true;
    add(miss, Data::own, call.number);
  }
}

void StepRun::judge_repeat(Call& call) {
  if (!call.returned && !call.wrong) return;
  judge_own_data(call);
  const bool first_to_vary = !std::exchange(record_.nondeterministic, true);
  if (call.wrong) {
    add({Check::repeat, Verdict::flaky}, Data::own, call.number);
    if (!call.returned) return;
    record_.output_digest = digest(call.hashes);
    if (shared_.options.keep_tensors) outputs_ = copy_of(call.outputs);
    return;
  }
  const Verdict if_varying =
      shared_.job.instance.source->deterministic ? Verdict::fail : Verdict::pass;
  for (const auto& [name, bits] : first_to_vary ? call.hashes : Hashes()) {
    add(bits == first_hashes_.at(name) ? Finding{Check::repeat, Verdict::pass, name}
                                       : Finding{Check::repeat, if_varying, name, VaryingBits()});
  }
}

void StepRun::judge_exact_probe(const Call& call) {
  if (!call.returned) return;
  Findings outcomes;
  const auto found = [&](Finding finding) {
    outcomes.add({Check::probe, finding.verdict});
    // A probe that proves nothing takes nothing from what the first call proved.
    if (finding.verdict == Verdict::inconclusive) finding.verdict = Verdict::pass;
    add(std::move(finding), Data::probe);
  };
  if (call.wrong) {
    found({Check::probe, Verdict::fail});
  } else {
    judge_probe(context_of(call), call.outputs, tolerance(),
                {shared_.options.explain, shared_.options.sampling}, found);
  }
  record_.probe = name_of(outcomes.verdict());
}

// The budget decides, whatever the case's tolerance. Where that is wider, or there is no reference,
// the output need only follow the input.
void StepRun::judge_other_data(Call& call) {
  if (call.wrong) add({Check::other_data, Verdict::fail}, call);
  if (call.wrong || !call.returned) return;
  const auto unchanged = [&](const std::string& name) {
    return call.outputs.at(name).count() > 0 && call.hashes.at(name) == first_hashes_.at(name);
  };
  Words suspects;
  const auto clear_or_suspect = [&](const std::string& name, bool suspect) {
    if (suspect) return suspects.push_back(name);
    add({Check::other_data, Verdict::pass, name}, call);
  };
  if (op_of(problem_) == nullptr) {
    for (const auto& [name, output] : call.outputs) {
      const BitPattern huge = tensor_padding(output.dtype(), 0, false, Padding::numbers);
      clear_or_suspect(name,
                       unchanged(name) || (size_of(output.dtype()) > 1 &&
                                           count_equal(output.bytes(), output.dtype(), huge) > 0));
    }
  } else {
    // An rtol may be wider here, though it was not on the first answer.
    if (!tolerance_is_wider_ && tolerance().may_loosen()) {
      judge(context_of(call), call.outputs, tolerance(), {Explain::no, Sampling::unless_small},
            [&](const Finding& finding) {
              tolerance_is_wider_ =
                  tolerance_is_wider_ || finding.as<Assessment>()->tolerance_is_wider;
            });
    }
    const JudgeOptions options = {tolerance_is_wider_ ? Explain::no : shared_.options.explain,
                                  Sampling::unless_small};
    judge(context_of(call), call.outputs, {}, options, [&](Finding finding) {
      const std::string name = finding.output;
      const bool fails = finding.verdict == Verdict::fail;
      if (!fails || tolerance_is_wider_) {
        const bool far_out = fails && !finding.as<Assessment>()->errors_are_small;
        return clear_or_suspect(name,
                                far_out || (finding.verdict != Verdict::pass && unchanged(name)));
      }
      if (unchanged(name)) add({Check::other_data, Verdict::fail, name, OldResult{true}}, call);
      finding.check = Check::other_data;
      add(std::move(finding), call);
      call.wrong = true;
    });
  }
  if (!suspects.empty() && shared_.findings.all_clear()) look_for_old_results(call, suspects);
}

void StepRun::keep_for_a_bundle(const Call& call) {
  if (!shared_.options.keep_tensors) return;
  other_inputs_ = copy_of(call.inputs);
  other_outputs_ = copy_of(call.outputs);
}

// An output may rightly be the same for other data, or be far out within a wide tolerance. It is an
// old result only if a worker that never saw the first data gives other bits. That worker has the
// first call's padding, so it also shows a read of the huge number.
void StepRun::look_for_old_results(const Call& call, const Words& suspects) {
  const std::unique_ptr<Kernel> fresh =
      shared_.open({problem_, place_ ? place_->fallback : "", true});
  std::vector<Finding> findings = fresh->prepare();
  if (findings.empty()) {
    fresh->load([&](const Tensors& inputs) { copy_into(inputs, call.inputs); }, Padding::nans);
    findings = fresh->call();
  }
  for (const Finding& finding : findings) {
    if (finding.ends_the_checks()) return add(finding, call);
  }
  const Hashes afresh = hashes_of(fresh->outputs());
  for (const std::string& name : suspects) {
    const uint64_t bits = call.hashes.at(name);
    const bool same_bits = bits == first_hashes_.at(name);
    const bool old = afresh.at(name) != bits && (same_bits || !record_.nondeterministic);
    add(old ? Finding{Check::other_data, Verdict::fail, name, OldResult{same_bits}}
            : Finding{Check::other_data, Verdict::pass, name},
        call);
  }
}

}  // namespace ulpgate
