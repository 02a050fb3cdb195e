#include "report/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/baselines.h"
#include "report/hunt.h"
#include "report/one_finding.h"

namespace ulpgate {
namespace {

constexpr size_t most_steps_named = 3;

using Group = std::vector<const Finding*>;

template <class Test>
Group select(const Group& findings, Test test) {
  Group chosen;
  std::ranges::copy_if(findings, std::back_inserter(chosen),
                       [&](const Finding* finding) { return test(*finding); });
  return chosen;
}

void append(Words& lines, const Words& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

// Several outputs often say the same, which is said once.
Words lines_of_all(const Group& findings, GuessCause guess = GuessCause::yes) {
  Words lines;
  std::set<Words> said;
  for (const Finding* finding : findings) {
    if (const Words own = lines_of(*finding, guess); said.insert(own).second) append(lines, own);
  }
  return lines;
}

std::string backend_of(const StepPlace& step) {
  return step.fallback.empty() ? "" : ", on the fallback " + step.fallback;
}

// "step 2 in iteration 1 (softmax, writing p)"
std::string describe_step(const Group& wrong) {
  const StepPlace& step = *wrong.front()->step;
  Words all;
  Words named;
  for (const auto& [role, tensor] : step.outputs) {
    all.push_back(tensor);
    if (std::ranges::count(wrong, role, &Finding::output) > 0) named.push_back(tensor);
  }
  return fmt::format("{}{} ({}, writing {}){}", step.label,
                     step.iteration ? fmt::format(" in iteration {}", *step.iteration + 1) : "",
                     step.op, join(named.empty() ? all : named, ", "), backend_of(step));
}

std::string in_words(SecondInput input) {
  switch (input) {
    case SecondInput::mirrored:
      break;
    case SecondInput::spikes:
      return "spikes";
    case SecondInput::large_scores:
      return "large scores";
    case SecondInput::tiny_variance:
      return "a tiny variance";
    case SecondInput::large_mean:
      return "a large mean";
    case SecondInput::distinct_values:
      return "distinct values";
    case SecondInput::ordinary_values:
      return "ordinary values";
  }
  return "other data";
}

// A cause other than a missing or a repeated term, which is what the probe is made to find.
bool has_slip(const Group& findings) {
  return std::ranges::any_of(findings, [](const Finding* finding) {
    const auto* values = finding->as<Assessment>();
    return values != nullptr && values->diagnosis && values->diagnosis->slip &&
           !values->diagnosis->slip->miscounts_terms();
  });
}

// Such an accumulator cannot hold the probe's sums either.
bool may_be_a_narrow_sum(const Finding* finding) {
  const auto* values = finding->as<Assessment>();
  return values != nullptr && values->diagnosis && !values->diagnosis->slip &&
         values->diagnosis->may_be_a_narrow_sum;
}

// The wrong findings of one step, call by call.
Words describe_failure(const Group& step, bool flaky) {
  const Group wrong = select(step, [](auto& finding) { return is_wrong(finding.verdict); });
  const auto on = [&](Data data) {
    return select(wrong, [&](auto& finding) { return finding.data == data; });
  };
  const Group own = on(Data::own);
  // What comes and goes is no fault of indexing, whichever call it strikes.
  const Group probes =
      select(step, [&](auto& finding) { return finding.check == Check::probe && !flaky; });
  const bool probe_fails = std::ranges::any_of(probes, [](auto* finding) {
    return is_wrong(finding->verdict) && finding->template as<Assessment>();
  });
  const bool probe_passes = !probes.empty() && std::ranges::all_of(probes, [](auto* finding) {
    const auto* values = finding->template as<Assessment>();
    return values != nullptr && values->verdict == Verdict::pass;
  });

  Words lines = lines_of_all(own, probe_fails || flaky ? GuessCause::no : GuessCause::yes);
  const bool own_is_wrong = !lines.empty();
  if (own_is_wrong && own.front()->call > 1) {
    lines.insert(lines.begin(),
                 fmt::format("the first call passed, and call {} on the same input did not",
                             own.front()->call));
  } else if (own_is_wrong && (probe_fails || probe_passes) && !has_slip(own)) {
    lines.front() +=
        probe_passes ? "; the exact probe passes"
        : std::ranges::any_of(own, may_be_a_narrow_sum)
            ? "; the exact probe fails too, so this is indexing or a narrow accumulator"
            : "; the exact probe fails too, so this is indexing, not precision";
  }
  const auto add_call = [&](const Group& findings, const std::string& title) {
    if (findings.empty()) return;
    lines.push_back(title);
    const bool is_old = std::ranges::any_of(findings, &Finding::as<OldResult>);
    append(lines, lines_of_all(findings, is_old || flaky ? GuessCause::no : GuessCause::yes));
  };
  if (!(own_is_wrong && probe_fails)) {
    add_call(on(Data::probe), !probe_fails ? "the call on the exact probe's data went wrong"
                              : has_slip(on(Data::probe))
                                  ? "the exact probe fails"
                                  : "the exact probe fails, so a term is missing, extra or "
                                    "misplaced, or only a first call is right");
  }
  std::map<SecondInput, Group> other_calls;
  for (const Finding* finding : on(Data::other))
    other_calls[finding->second_input].push_back(finding);
  for (const auto& [input, findings] : other_calls) {
    add_call(findings, own_is_wrong ? fmt::format("a call on {} went wrong too", in_words(input))
                                    : fmt::format("the first call passed, and a call on {} did not",
                                                  in_words(input)));
  }
  const Group other_batch = on(Data::other_batch);
  if (!other_batch.empty())
    add_call(other_batch,
             fmt::format(R"(it fails at batch size {}, and the case says "batch_invariant": true)",
                         other_batch.front()->batch));
  return lines;
}

Words describe_failures(const Group& findings, bool flaky) {
  std::map<int64_t, Group> steps;
  for (const Finding* finding : findings) {
    if (is_wrong(finding->verdict))
      steps.try_emplace(finding->step ? finding->step->number : INT64_MAX);
  }
  Words lines;
  for (auto& [number, step] : steps) {
    step = select(findings, [&, number = number](auto& finding) {
      return (finding.step ? finding.step->number : INT64_MAX) == number;
    });
    if (step.front()->step) {
      lines.push_back(
          (lines.empty() ? "the first bad step is " : "then came ") +
          describe_step(select(step, [](auto& finding) { return is_wrong(finding.verdict); })));
    }
    append(lines, describe_failure(step, flaky));
  }
  return lines;
}

// Of the findings that are not wrong. A graph has too many steps to remark on each.
Words describe_rest(const Group& findings, bool after_failure) {
  Words lines;
  size_t doubtful_steps = 0;
  for (const Finding* finding : findings) {
    const bool failed = is_wrong(finding->verdict);
    const bool matters = finding->verdict != Verdict::pass || finding->as<VaryingBits>() != nullptr;
    if (failed ? finding->check != Check::budget : finding->step && !matters) continue;
    if (after_failure && finding->as<VaryingBits>() != nullptr) continue;
    if (finding->step && finding->verdict == Verdict::inconclusive &&
        ++doubtful_steps > most_steps_named)
      continue;
    for (std::string line : failed ? remarks(*finding) : lines_of(*finding)) {
      if (finding->verdict == Verdict::skip && (finding->data != Data::own || finding->call > 1))
        line.insert(0, finding->data == Data::own ? "a second call did not run: "
                                                  : fmt::format("the call on {} did not run: ",
                                                                in_words(finding->second_input)));
      if (const auto& step = finding->step; step && finding->verdict != Verdict::pass)
        line.insert(0, fmt::format("{} ({}){}: ", step->label, step->op, backend_of(*step)));
      if (!contains(lines, line)) lines.push_back(std::move(line));
    }
  }
  if (doubtful_steps > most_steps_named)
    lines.push_back(fmt::format("and {} more like these", doubtful_steps - most_steps_named));
  return lines;
}

Words describe_fallback(const Result& result, const Platform& platform) {
  Words lines;
  for (const auto& [backend, steps] : result.steps_by_backend) {
    if (backend == platform.backend) continue;
    const Words named(steps.begin(), steps.begin() + std::min(steps.size(), most_steps_named));
    lines.push_back(fmt::format(
        "the fallback {} ran {}{}; {} ran {}", backend, join(named, ", "),
        named == steps ? "" : fmt::format(" and {} more", steps.size() - named.size()),
        platform.backend, result.steps_by_backend.size() == 1 ? "no step" : "the other steps"));
  }
  return lines;
}

}  // namespace

Words describe(const Findings& findings) {
  Group afterwards;
  Group attempt;
  for (const Finding& finding : findings) {
    const bool later = finding.check == Check::baseline || finding.check == Check::golden ||
                       finding.check == Check::confirmation;
    (later ? afterwards : attempt).push_back(&finding);
  }
  Words lines = lines_of_all(afterwards);
  const Words failures = describe_failures(attempt, findings.verdict() == Verdict::flaky);
  append(lines, failures);
  append(lines, describe_rest(attempt, !failures.empty()));
  return lines;
}

void put_into_words(Result& result, const Platform& platform) {
  Words& lines = result.message;
  const Verdict found = result.findings.verdict();
  if (result.verdict == Verdict::xfail)
    lines.push_back(fmt::format("{}, as expected: {}", name_of(found), result.expect_reason));
  if (result.verdict == Verdict::xpass)
    lines.push_back("it passed, but was expected to fail: " + result.expect_reason);
  append(lines, describe(result.findings));
  if (result.record.not_finite > 0) {
    lines.push_back(fmt::format(
        "the end result has {} of NaN or infinity where the f64 run's is finite: the steps are "
        "right, but a tensor has left the range of its type",
        counted(result.record.not_finite, "value")));
  }
  if (const auto& gpus = result.record.arithmetic.tensor_cores;
      found == Verdict::unstable && !gpus.empty()) {
    lines.push_back(fmt::format("that rounding includes the declared tensor cores' ({})",
                                join(Words(gpus.begin(), gpus.end()), ", ")));
  }
  if (found == Verdict::pass)
    append(lines, weak_pass_lines(result.record.unlimited, result.record.admitted));
  if (found != Verdict::skip) append(lines, describe_fallback(result, platform));
  append(lines, describe_root_cause(result));
  if (result.stored)
    result.explanation =
        explain(*result.stored,
                {result.judged, result.record, std::make_shared<Fingerprint>(platform.fingerprint)},
                result.change);
}

}  // namespace ulpgate
