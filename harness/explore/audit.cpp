#include "explore/audit.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "judge/score.h"
#include "ops/context.h"
#include "ops/op.h"
#include "schedule/executor.h"

namespace ulpgate {
namespace {

// A correct kernel's error is often this large, in units of the expected noise.
constexpr double ordinary_error = 2;
constexpr int64_t first_further_seed = 1'000'001;

// A tolerance or an expectation, of a case itself or of one of its rules.
struct Item {
  const Case* source;
  std::optional<size_t> rule;
  bool is_tolerance;

  const Settings& settings() const {
    return rule ? source->rules[*rule].settings : source->settings;
  }

  // Whether it is what holds for this job, and not one that a later rule replaces.
  bool decides(const Job& job) const {
    if (job.instance.source->name != source->name) return false;
    std::optional<size_t> last;
    for (size_t i = 0; i < source->rules.size(); ++i) {
      const Rule& other = source->rules[i];
      const bool sets =
          is_tolerance ? other.settings.tolerance.has_value() : other.settings.expect.has_value();
      if (sets && applies(other, *job.instance.source, job.target->platform, job.instance.dtype))
        last = i;
    }
    return last == rule;
  }
};

std::vector<Item> items_of(const Plan& plan) {
  std::set<const Case*> selected;
  for (const Job& job : plan.jobs()) selected.insert(job.instance.source);
  std::vector<Item> items;
  std::set<std::string> names;
  for (const Case* source : selected) {
    // A tolerance is one item for its whole sweep.
    if (!names.insert(source->name).second) continue;
    const auto add = [&](const Settings& settings, std::optional<size_t> rule) {
      if (settings.tolerance.value_or(Tolerance()) != Tolerance() && !source->golden)
        items.push_back({source, rule, true});
      if (settings.expect && !settings.expect->empty()) items.push_back({source, rule, false});
    };
    add(source->settings, std::nullopt);
    for (size_t i = 0; i < source->rules.size(); ++i) add(source->rules[i].settings, i);
  }
  return items;
}

// The listed instances, and the first of each kind again with further seeds.
std::vector<Job> jobs_of(const Item& item, const Plan& plan, int64_t seeds) {
  std::vector<Job> jobs;
  std::map<std::tuple<const Target*, const Case*, DType, std::optional<int64_t>>, std::vector<Job>>
      kinds;
  for (const Job& job : plan.jobs()) {
    if (item.decides(job))
      kinds[{job.target, job.instance.source, job.instance.dtype, job.instance.batch}].push_back(
          job);
  }
  for (auto& [key, kind] : kinds) {
    for (int64_t seed = first_further_seed; std::ssize(kind) < seeds; ++seed) {
      kind.push_back({kind.front().target, kind.front().instance});
      kind.back().instance.seed = seed;
    }
    std::ranges::move(kind, std::back_inserter(jobs));
  }
  return jobs;
}

Job with_tolerance(Job job, const Tolerance& tolerance) {
  Resolved settings = *job.instance.settings;
  settings.tolerance = tolerance;
  job.instance.settings = std::make_shared<Resolved>(settings);
  return job;
}

// The first input without an element of median size, which drops one term from some sums.
Tensors with_a_term_dropped(const Problem& problem, const Tensors& inputs) {
  Tensors changed = copy_of(inputs);
  const Tensor& input =
      changed.at(problem.has("dy") ? "dy" : find_op(problem.op)->inputs.front().name);
  Indices order = index_range(0, std::min<int64_t>(input.count(), 1001));
  std::erase_if(order, [&](int64_t i) { return !std::isnormal(input.at(i)); });
  std::ranges::sort(order, {}, [&](int64_t i) { return std::abs(input.at(i)); });
  if (!order.empty()) input.store(order[order.size() / 2], std::vector{0.0});
  return changed;
}

// These need no kernel: they ask what the tolerance would say of outputs made from the reference.
void examine_width(const Job& job, const Arithmetic& arithmetic,
                   std::set<AuditedRule::Problem>& problems) {
  const Problem problem = problem_of(job.instance);
  const Tensors inputs = make_inputs(job.instance, problem);
  const Tolerance& tolerance = job.instance.settings->tolerance;
  const auto verdict = [&](const Tensors& from, double deviations, const Tolerance& limit) {
    const Tensors outputs =
        reference_outputs(context_for(problem, from, arithmetic), {}, deviations);
    Findings findings;
    judge(context_for(problem, inputs, arithmetic), outputs, limit, {Explain::no},
          [&](Finding finding) { findings.add(std::move(finding)); });
    return findings.verdict();
  };
  if (verdict(inputs, 0, tolerance) == Verdict::inconclusive &&
      verdict(inputs, 0, {}) == Verdict::pass) {
    problems.insert(AuditedRule::Problem::zeros_pass);
  }
  if (op_of(problem)->longest_sum) {
    const Tensors dropped = with_a_term_dropped(problem, inputs);
    if (verdict(dropped, 0, tolerance) != Verdict::fail && verdict(dropped, 0, {}) == Verdict::fail)
      problems.insert(AuditedRule::Problem::dropped_term_passes);
  }
  if (tolerance.kind == Tolerance::Kind::budget
          ? tolerance.scale < 1
          : verdict(inputs, ordinary_error, tolerance) == Verdict::fail) {
    problems.insert(AuditedRule::Problem::tighter_than_budget);
  }
}

AuditedRule audit_tolerance(Executor& executor, const Item& item, const std::vector<Job>& jobs,
                            AuditedRule audited) {
  // The end result of steps has no budget to fall back on, only the case's own tolerance.
  const bool of_steps = item.source->graph.has_value();
  const Tolerance otherwise =
      of_steps && item.rule ? item.source->settings.tolerance.value_or(Tolerance()) : Tolerance();
  if (of_steps && !item.rule) return audited;
  Rate& without = audited.without;
  for (const Job& job : jobs) {
    const Attempt done =
        executor.attempt(with_tolerance(job, otherwise),
                         {.rejudge = true,
                          .explain = without.failures == 0 ? Explain::yes : Explain::no,
                          .batch_invariance = false});
    if (done.verdict() == Verdict::skip) continue;
    ++without.trials;
    if (!of_steps && job.instance.seed == jobs.front().instance.seed)
      examine_width(job, done.record.arithmetic, audited.problems);
    if (!is_wrong(done.verdict())) continue;
    ++without.failures;
    for (const Finding& finding : done.findings) {
      const auto* values = finding.as<Assessment>();
      if (values == nullptr || finding.check == Check::probe) continue;
      audited.scale = std::max(
          {audited.scale, values->error.max / z_limit, values->error.rms / rms_limit(INT64_MAX)});
      if (values->diagnosis && values->diagnosis->declaration &&
          done.record.probe != name_of(Verdict::fail))
        audited.declaration = values->diagnosis->declaration->whole;
    }
  }
  audited.checked = without.trials > 0;
  if (audited.checked && without.failures == 0 && audited.tolerance->may_loosen())
    audited.problems.insert(AuditedRule::Problem::not_needed);
  if (audited.declaration) audited.problems.insert(AuditedRule::Problem::declarable);
  return audited;
}

AuditedRule audit_expectation(Executor& executor, const Item& item, const std::vector<Job>& jobs,
                              AuditedRule audited) {
  // A regression is a matter of the baselines, and not of the kernel alone.
  if (std::ranges::count(*item.settings().expect, Verdict::regressed) > 0) return audited;
  std::map<const Target*, Rate> rates;
  for (const Job& job : jobs) {
    if (rates.contains(job.target) && rates[job.target].failures > 0) continue;
    const Verdict verdict =
        executor.attempt(job, {.rejudge = true, .explain = Explain::no}).verdict();
    if (verdict == Verdict::skip) continue;
    ++rates[job.target].trials;
    rates[job.target].failures += verdict == Verdict::pass ? 0 : 1;
  }
  audited.checked = !rates.empty();
  for (const auto& [target, rate] : rates) {
    if (rate.failures > 0) continue;
    audited.problems.insert(AuditedRule::Problem::not_needed);
    audited.absent_on.emplace_back(target, rate);
  }
  return audited;
}

}  // namespace

std::vector<AuditedRule> audit(const Plan& plan, int64_t seeds, int64_t jobs) {
  const std::vector<Item> items = items_of(plan);
  std::vector<AuditedRule> audited;
  audited.reserve(items.size());
  for (const Item& item : items)
    audited.push_back(
        {item.source, item.rule, item.is_tolerance ? item.settings().tolerance : std::nullopt});
  std::atomic<size_t> next = 0;
  const auto work = [&](Executor& executor) {
    for (size_t i = next++; i < items.size(); i = next++) {
      audited[i] = (items[i].is_tolerance ? audit_tolerance : audit_expectation)(
          executor, items[i], jobs_of(items[i], plan, seeds), audited[i]);
    }
  };
  on_executors(jobs, work, [&] { next = items.size(); });
  return audited;
}

}  // namespace ulpgate
