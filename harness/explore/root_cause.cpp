#include "explore/root_cause.h"

#include <algorithm>
#include <list>
#include <set>
#include <ulpgate/matrix_units.hpp>

#include "architecture/architectures.h"
#include "cases/sweep.h"
#include "schedule/flakiness.h"

namespace ulpgate {
namespace {

constexpr int confirmations = 3;
constexpr int64_t fewest_seeds = 8;
constexpr size_t most_passing_values = 8;

using Aspects = std::map<Cause::Kind, std::string>;

Aspects aspects_of(const Target& target) {
  const Fingerprint& fingerprint = target.platform.fingerprint;
  const std::string& variant = target.platform.named_variant;
  return {{Cause::Kind::threads, fingerprint.get("threads")},
          {Cause::Kind::isa, fingerprint.get("isa")},
          {Cause::Kind::cache_size, fingerprint.get("caches")},
          {Cause::Kind::cpu, fingerprint.get("cpu")},
          {Cause::Kind::architecture, fingerprint.get("arch")},
          {Cause::Kind::gpu, fingerprint.get("gpu")},
          {Cause::Kind::version, target.platform.version},
          {Cause::Kind::variant, variant.empty() ? "default" : variant}};
}

// Another CPU model is the cause only if nothing that comes with it is.
std::set<Cause::Kind> differing(const Aspects& a, const Aspects& b) {
  std::set<Cause::Kind> keys;
  for (const auto& [key, value] : a) {
    if (b.at(key) != value) keys.insert(key);
  }
  for (const Cause::Kind vague : {Cause::Kind::variant, Cause::Kind::cpu}) {
    if (keys.size() > 1) keys.erase(vague);
  }
  return keys;
}

bool comes_with_an_architecture(Cause::Kind kind) {
  return kind == Cause::Kind::isa || kind == Cause::Kind::cache_size || kind == Cause::Kind::cpu;
}

bool is_emulated(const Target& target) { return !target.launch.variant.cpu.empty(); }

Words controls_of(const std::set<const Architecture*>& some) {
  Words models;
  for (const Architecture* architecture : some)
    std::ranges::copy(architecture->emulator.controls, std::back_inserter(models));
  return models;
}

// How a failure fared on variants that are all emulated, or all real.
struct Variants {
  std::vector<Aspects> failing;
  std::vector<Aspects> passing;
};

class Investigation {
 public:
  Investigation(Executor& executor, const Suspect& suspect, RootCause& found)
      : executor_(executor), suspect_(suspect), job_(suspect.job), found_(found) {}

  void run() {
    int failures = 0;
    for (int i = 0; i < confirmations; ++i) failures += fails(job_) ? 1 : 0;

    if (failures == confirmations) {
      by_seed_and_batch();
      // An unstable case is no platform's doing: any other rounding is another throw of the dice.
      if (last_verdict_ != Verdict::unstable) by_variant();
    } else if (failures > 0 || !by_predecessor()) {
      by_call();
    }
  }

  // The emulator itself may be what differs, so a real variant is never compared with an emulated
  // one.
  void by_variant() {
    std::map<bool, Variants> by_emulation;
    by_emulation[is_emulated(*job_.target)].failing = {aspects_of(*job_.target)};
    for (const Target& target : alternatives()) {
      const Verdict verdict = verdict_of({&target, job_.instance}, 1);
      Variants& group = by_emulation[is_emulated(target)];
      if (verdict != Verdict::skip)
        (is_wrong(verdict) ? group.failing : group.passing).push_back(aspects_of(target));
    }
    for (const auto& [emulated, group] : by_emulation) blame_differences(group);
    const Variants& real = by_emulation[false];
    const Variants& emulated = by_emulation[true];
    found_.follows_emulation =
        (real.failing.empty() && !real.passing.empty() && emulated.passing.empty()) ||
        (emulated.failing.empty() && !emulated.passing.empty() && real.passing.empty());
  }

 private:
  Verdict verdict_of(const Job& job, int64_t repeats, const std::vector<Job>& before = {}) {
    return executor_
        .attempt_afresh(
            job, {.explain = Explain::no, .repeats = repeats, .batch_invariance = false}, before)
        .verdict();
  }

  bool fails(const Job& job, const std::vector<Job>& before = {}) {
    const Verdict verdict = verdict_of(job, job.instance.source->deterministic ? 1 : 0, before);
    if (&job == &job_) last_verdict_ = verdict;
    return is_wrong(verdict);
  }

  void blame_predecessors(const std::vector<Job>& jobs) {
    for (const Job& earlier : jobs) found_.ran_before.push_back(earlier.instance.id());
    found_.causes.push_back({Cause::Kind::earlier_cases});
  }

  bool by_predecessor() {
    const auto always_fails_after = [&](const Job& earlier) {
      for (int i = 0; i < confirmations; ++i) {
        if (!fails(job_, {earlier})) return false;
      }
      return true;
    };
    std::set<std::pair<const Case*, std::optional<int64_t>>> tried = {
        {job_.instance.source, job_.instance.batch}};
    for (auto earlier = suspect_.history.rbegin(); earlier != suspect_.history.rend(); ++earlier) {
      if (!tried.emplace(earlier->instance.source, earlier->instance.batch).second ||
          !always_fails_after(*earlier))
        continue;
      blame_predecessors({*earlier});
      return true;
    }
    return false;
  }

  void by_call() {
    const Intermittent seen = measure_flakiness(executor_, job_, suspect_.history);
    found_.effort = seen.to_show;
    if (seen.needs_earlier_cases) return blame_predecessors(suspect_.history);
    found_.causes.push_back({.kind = Cause::Kind::call, .rate = seen.calls});
  }

  bool passes_at(int64_t batch) {
    Job other = job_;
    other.instance.batch = batch;
    try {
      return !fails(other);
    } catch (const InputError&) {
      return false;
    }
  }

  bool passes_at(const SweepPoint& point) {
    try {
      const Case source = at_point(*job_.instance.source, point);
      Job other = job_;
      other.instance.source = &source;
      return verdict_of(other, source.deterministic ? 1 : 0) == Verdict::pass;
    } catch (const InputError&) {
      return false;
    }
  }

  // One name changes at a time, to the values that it has anywhere in the sweep. If only some seeds
  // fail, their rate is given, and only the rates can tell.
  void by_sweep(const std::optional<Rate>& over_seeds) {
    const std::map<SweepPoint, Rate>& rates = suspect_.swept_rates;
    for (const auto& [name, own] : job_.instance.source->sweep) {
      std::set<Attribute> values;
      for (const auto& [point, rate] : rates) {
        if (point.contains(name) && point.at(name) != own) values.insert(point.at(name));
      }
      Words passing;
      SweepPoint point = job_.instance.source->sweep;
      for (const Attribute& value : values) {
        if (passing.size() == most_passing_values) break;
        point[name] = value;
        const Rate seen = rates.contains(point) ? rates.at(point) : Rate();
        if (over_seeds ? seen.interval().second < over_seeds->interval().first
                       : seen.failures == 0 && passes_at(point))
          passing.push_back(swept_text(value));
      }
      if (!passing.empty())
        found_.causes.push_back({Cause::Kind::swept, swept_text(own), passing, over_seeds, name});
    }
  }

  void by_seed_and_batch() {
    Rate rate = suspect_.rates.at(job_.instance.batch);
    for (Job other = job_; rate.trials < fewest_seeds && rate.failures == rate.trials;
         ++rate.trials) {
      other.instance.seed = other.instance.seed % INT32_MAX + 1'000'003;
      rate.failures += fails(other) ? 1 : 0;
    }
    const bool by_seed = rate.failures < rate.trials;
    if (by_seed)
      found_.causes.push_back({Cause::Kind::seed, std::to_string(job_.instance.seed), {}, rate});
    by_sweep(by_seed ? std::optional(rate) : std::nullopt);
    if (!job_.instance.batch) return;
    Words passing;
    std::map<std::optional<int64_t>, Rate> rates = suspect_.rates;
    if (rates.size() == 1) rates.try_emplace(1);
    for (const auto& [batch, other] : rates) {
      // One seed may pass at another size by chance; then only the rates can tell.
      const bool passes = by_seed ? other.interval().second < rate.interval().first
                                  : other.failures == 0 && passes_at(*batch);
      if (passes && batch != 0) passing.push_back(std::to_string(*batch));
    }
    if (!passing.empty())
      found_.causes.push_back({Cause::Kind::batch_size, std::to_string(*job_.instance.batch),
                               passing, by_seed ? std::optional(rate) : std::nullopt});
  }

  // Nothing else changes the model's bits.
  std::list<Target> with_other_gpus(std::list<Target> targets) const {
    const auto gpu_of = [](const Target& target) { return target.platform.fingerprint.get("gpu"); };
    Variant variant = job_.target->launch.variant;
    for (const std::string& gpu : sdk::gpu_names()) {
      if (gpu == gpu_of(*job_.target) || std::ranges::count(targets, gpu, gpu_of) > 0) continue;
      variant.gpu = gpu;
      if (auto target = neighbour(*job_.target, variant)) targets.push_back(*std::move(target));
    }
    return targets;
  }

  // The hunt's own variants and, unasked, those with another thread count or ISA. Where one is
  // emulated, two unlike emulated CPUs of each architecture in the hunt serve as controls.
  std::list<Target> alternatives() const {
    std::list<Target> targets;
    for (const Target* sibling : suspect_.siblings) targets.push_back(*sibling);
    const Variant& own = job_.target->launch.variant;
    const Architecture& architecture = architecture_of_cpu(own.cpu);
    const auto add_neighbour = [&](int threads, const std::string& isa, const std::string& cpu) {
      Variant variant = own;
      std::tie(variant.threads, variant.isa, variant.cpu) = std::tie(threads, isa, cpu);
      if (auto target = neighbour(*job_.target, variant)) targets.push_back(*std::move(target));
    };
    const Fingerprint& fingerprint = job_.target->platform.fingerprint;
    if (fingerprint.get("device") != "cpu") return targets;
    if (fingerprint.get("emulated") == gpu_model_backend)
      return with_other_gpus(std::move(targets));
    if (is_emulated(*job_.target) || std::ranges::any_of(targets, is_emulated)) {
      std::set<const Architecture*> in_hunt = {&own_architecture(), &architecture};
      for (const Target& target : targets)
        in_hunt.insert(&architecture_of_cpu(target.launch.variant.cpu));
      for (const std::string& cpu : controls_of(in_hunt)) {
        const auto emulates_it = [&](const Target& target) {
          return target.launch.variant.cpu == cpu;
        };
        if (!emulates_it(*job_.target) && std::ranges::none_of(targets, emulates_it))
          add_neighbour(own.threads, &architecture_of_cpu(cpu) == &architecture ? own.isa : "",
                        cpu);
      }
    }
    add_neighbour(own.threads == 1 ? 2 : 1, own.isa, own.cpu);
    // The best one too, since a higher ISA may be what mends it, as VNNI does saturating products.
    if (!own.isa.empty()) add_neighbour(own.threads, "", own.cpu);
    for (const std::string& isa : architecture.common_isas) {
      if (isa != fingerprint.get("isa")) add_neighbour(own.threads, isa, own.cpu);
    }
    return targets;
  }

  void blame_differences(Variants variants) {
    const std::vector<Aspects>& failing = variants.failing;
    if (failing.empty()) return;
    // The architecture is the cause only if no ISA or CPU within it is, so those come first.
    std::stable_partition(variants.passing.begin(), variants.passing.end(),
                          [&](const Aspects& good) {
                            return good.at(Cause::Kind::architecture) ==
                                   failing.front().at(Cause::Kind::architecture);
                          });
    for (const Aspects& good : variants.passing) {
      // Against the nearest variant that fails.
      const Aspects& bad = *std::ranges::min_element(
          failing, {}, [&](const Aspects& other) { return differing(other, good).size(); });
      std::set<Cause::Kind> keys = differing(bad, good);
      if (keys.contains(Cause::Kind::architecture)) {
        if (std::ranges::any_of(found_.causes, comes_with_an_architecture, &Cause::kind)) continue;
        std::erase_if(keys, comes_with_an_architecture);
      }
      // Of several that differ, one that takes more than one value among the failures is no cause.
      const auto varies = [&](Cause::Kind key) {
        return std::ranges::any_of(
            failing, [&](const Aspects& other) { return other.at(key) != bad.at(key); });
      };
      if (!std::ranges::all_of(keys, varies)) std::erase_if(keys, varies);
      const auto of_gpus = std::ranges::find(found_.causes, Cause::Kind::gpu, &Cause::kind);
      if (keys == std::set{Cause::Kind::gpu} && of_gpus != found_.causes.end() &&
          !contains(of_gpus->passes_with, good.at(Cause::Kind::gpu)))
        of_gpus->passes_with.push_back(good.at(Cause::Kind::gpu));
      if (std::ranges::any_of(found_.causes,
                              [&](const Cause& cause) { return keys.contains(cause.kind); }))
        continue;
      for (const Cause::Kind key : keys)
        found_.causes.push_back({key, bad.at(key), {good.at(key)}});
    }
  }

  Executor& executor_;
  const Suspect& suspect_;
  const Job& job_;
  RootCause& found_;
  Verdict last_verdict_ = Verdict::pass;
};

}  // namespace

RootCause find_root_cause(Executor& executor, const Suspect& suspect) {
  RootCause found;
  try {
    Investigation(executor, suspect, found).run();
  } catch (const std::exception&) {
    found.cut_short = true;
  }
  return found;
}

RootCause compare_variants(Executor& executor, const Job& job) {
  RootCause found;
  Investigation(executor, {job, {}, {}, {}}, found).by_variant();
  return found;
}

}  // namespace ulpgate
