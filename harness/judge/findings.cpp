#include "judge/findings.h"

#include <algorithm>

namespace ulpgate {
namespace {

// From the mildest. A skip is above a pass, since a check did not run, and below what can fail a
// run. Flaky is last, since it qualifies a failure of any other kind.
constexpr std::array by_gravity = {Verdict::pass,      Verdict::skip,     Verdict::inconclusive,
                                   Verdict::regressed, Verdict::unstable, Verdict::fail,
                                   Verdict::crash,     Verdict::timeout,  Verdict::flaky};

auto gravity(Verdict verdict) { return std::ranges::find(by_gravity, verdict); }

Symptom symptom_of(const Finding& finding) {
  if (!is_wrong(finding.verdict)) return Symptom::none;
  switch (finding.check) {
    case Check::call:
      if (finding.verdict == Verdict::timeout) return Symptom::timeout;
      return finding.is(CallFailure::Kind::worker_lost) ? Symptom::memory : Symptom::error;
    case Check::memory:
      return Symptom::memory;
    case Check::floating_point_state:
      return Symptom::floating_point_state;
    case Check::budget:
      return finding.as<Assessment>()->errors_are_small ? Symptom::precision : Symptom::values;
    case Check::probe:
    case Check::other_data:
    case Check::golden:
      return Symptom::values;
    case Check::repeat:
    case Check::batch_invariance:
      return finding.verdict == Verdict::fail ? Symptom::varying_bits : Symptom::none;
    case Check::end_result:
    case Check::confirmation:
    case Check::baseline:
      break;
  }
  return Symptom::none;
}

}  // namespace

void Findings::add(Finding finding) {
  if (!gravest_ || gravity(finding.verdict) > gravity(*gravest_)) gravest_ = finding.verdict;
  all_clear_ = all_clear_ && !finding.ends_the_checks();
  list_.push_back(std::move(finding));
}

Verdict Findings::verdict(std::span<const Verdict> expected) const {
  if (has(CallFailure::Kind::harness_error) || has(CallFailure::Kind::not_opened)) return verdict();
  const auto is_expected = [&](Verdict found) { return std::ranges::count(expected, found) > 0; };
  const auto is_excused = [&](Verdict found) {
    return !is_wrong(found) || is_expected(found) || verdict() == Verdict::flaky;
  };
  if (is_expected(verdict()) && std::ranges::all_of(list_, is_excused, &Finding::verdict))
    return Verdict::xfail;
  return verdict() == Verdict::pass && !expected.empty() ? Verdict::xpass : verdict();
}

const Finding* Findings::first_wrong() const {
  const Finding* first = nullptr;
  for (const Finding& finding : list_) {
    if (is_wrong(finding.verdict) &&
        (first == nullptr || (finding.step && finding.step_number() < first->step_number())))
      first = &finding;
  }
  return first;
}

bool Findings::has(CallFailure::Kind kind) const {
  return std::ranges::any_of(list_, [&](const Finding& finding) { return finding.is(kind); });
}

Symptom symptom_of(const Findings& findings) {
  // The more basic fault comes later here, as it may be the cause of those before it.
  constexpr std::array order = {Symptom::none,
                                Symptom::varying_bits,
                                Symptom::precision,
                                Symptom::values,
                                Symptom::floating_point_state,
                                Symptom::memory,
                                Symptom::error,
                                Symptom::timeout};
  const Finding* first = findings.first_wrong();
  const auto* symptom = order.begin();
  for (const Finding& finding : findings) {
    if (first != nullptr && finding.step_number() == first->step_number())
      symptom = std::max(symptom, std::ranges::find(order, symptom_of(finding)));
  }
  return *symptom;
}

Finding call_failure(CallFailure failure) {
  const auto verdict = [kind = failure.kind] {
    switch (kind) {
      case CallFailure::Kind::skipped_by_rule:
      case CallFailure::Kind::unsupported:
      case CallFailure::Kind::unreadable:
      case CallFailure::Kind::too_large:
      case CallFailure::Kind::out_of_memory:
      case CallFailure::Kind::file_size_limit:
        return Verdict::skip;
      case CallFailure::Kind::error:
      case CallFailure::Kind::bad_declaration:
      case CallFailure::Kind::not_opened:
        return Verdict::fail;
      case CallFailure::Kind::worker_lost:
      case CallFailure::Kind::no_worker:
      case CallFailure::Kind::harness_error:
        break;
    }
    return Verdict::crash;
  }();
  return {Check::call, verdict, "", std::move(failure)};
}

}  // namespace ulpgate
