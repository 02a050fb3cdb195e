#include "explore/root_cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <set>

namespace ulpgate {
namespace {

constexpr int64_t most_calls = 1000;
constexpr double seconds_for_calls = 3;
constexpr int confirmations = 3;
constexpr int64_t fewest_seeds = 8;

using Aspects = std::map<std::string, std::string>;

Aspects aspects_of(const Target& target) {
  const Fingerprint& fingerprint = target.platform.fingerprint;
  const std::string& variant = target.platform.named_variant;
  return {{"threads", fingerprint.get("threads")},
          {"isa", fingerprint.get("isa")},
          {"cache size", fingerprint.get("caches")},
          {"cpu", fingerprint.get("cpu")},
          {"version", target.platform.version},
          {"variant", variant.empty() ? "default" : variant}};
}

// Another CPU model is the cause only if nothing that comes with it is.
std::set<std::string> differing(const Aspects& a, const Aspects& b) {
  std::set<std::string> keys;
  for (const auto& [key, value] : a) {
    if (b.at(key) != value) keys.insert(key);
  }
  for (const char* vague : {"variant", "cpu"}) {
    if (keys.size() > 1) keys.erase(vague);
  }
  return keys;
}

class Investigation {
 public:
  Investigation(Executor& executor, const Suspect& suspect)
      : executor_(executor), suspect_(suspect), job_(suspect.job) {}

  RootCause run() {
    const auto start = std::chrono::steady_clock::now();
    int failures = 0;
    for (int i = 0; i < confirmations; ++i) failures += fails(job_) ? 1 : 0;
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (failures == confirmations) {
      by_seed_and_batch();
      // An unstable case is no platform's doing: any other rounding is another throw of the dice.
      if (last_verdict_ != Verdict::unstable) by_variant();
    } else if (failures > 0 || !by_predecessor()) {
      // Starting a worker is most of what a quick call cost.
      const double each = std::max(elapsed.count() / confirmations - 0.1, 1e-4);
      by_call(std::clamp<int64_t>(static_cast<int64_t>(seconds_for_calls / each), 2, most_calls),
              failures);
    }
    return found_;
  }

 private:
  void add(const std::string& cause, const std::string& evidence) {
    found_.causes.push_back(cause);
    found_.evidence.push_back(evidence);
  }

  bool fails(const Job& job, const std::vector<Job>& before = {}) {
    const Verdict verdict =
        executor_
            .attempt_afresh(
                job,
                {.explain = Explain::no, .repeats = job.instance.source->deterministic ? 1 : 0},
                before)
            .record.verdict;
    if (&job == &job_) last_verdict_ = verdict;
    return is_wrong(verdict);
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
      found_.ran_before = {earlier->instance.id()};
      add("earlier cases",
          "the cases that ran before: it passes in a fresh worker, and fails after " +
              earlier->instance.id());
      return true;
    }
    return false;
  }

  void by_call(int64_t calls, int first_calls_failed) {
    Rate rate = {first_calls_failed, confirmations};
    while (rate.trials < calls && rate.failures < 10) {
      const Attempt done = executor_.attempt_afresh(
          job_, {.explain = Explain::no, .repeats = calls - rate.trials, .probe = false});
      rate.failures += is_wrong(done.record.verdict) ? 1 : 0;
      rate.trials += done.calls > 0 ? done.calls : calls;
    }
    if (rate.failures == 0 && !suspect_.history.empty() && fails(job_, suspect_.history)) {
      for (const Job& earlier : suspect_.history)
        found_.ran_before.push_back(earlier.instance.id());
      return add(
          "earlier cases",
          fmt::format("the cases that ran before: it passes alone, and fails after the same {}",
                      counted(std::ssize(suspect_.history), "instance")));
    }
    add("call", "the call, as a race does: on the same input, " + describe(rate, "call"));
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

  void by_seed_and_batch() {
    Rate rate = suspect_.rates.at(job_.instance.batch);
    for (Job other = job_; rate.trials < fewest_seeds && rate.failures == rate.trials;
         ++rate.trials) {
      other.instance.seed = other.instance.seed % INT32_MAX + 1'000'003;
      rate.failures += fails(other) ? 1 : 0;
    }
    const bool by_seed = rate.failures < rate.trials;
    if (by_seed)
      add("seed", fmt::format("the seed: seed {} fails every time, and {}", job_.instance.seed,
                              describe(rate, "seed")));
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
      add("batch size",
          fmt::format("the batch size: it fails at {}, and {} at {}", *job_.instance.batch,
                      by_seed ? "less often or never" : "passes", join(passing, ", ")));
  }

  // The hunt's own variants and, unasked, those with another thread count or a lower ISA.
  std::list<Target> alternatives() const {
    std::list<Target> targets;
    for (const Target* sibling : suspect_.siblings) targets.push_back(*sibling);
    const Variant& own = job_.target->launch.variant;
    const auto add_neighbour = [&](int threads, const std::string& isa) {
      Variant variant = own;
      variant.threads = threads;
      variant.isa = isa;
      if (auto target = neighbour(*job_.target, variant)) targets.push_back(*std::move(target));
    };
    const Fingerprint& fingerprint = job_.target->platform.fingerprint;
    if (fingerprint.get("device") != "cpu") return targets;
    add_neighbour(own.threads == 1 ? 2 : 1, own.isa);
    for (const char* isa : {"avx2", "sse41"}) {
      if (isa != fingerprint.get("isa")) add_neighbour(own.threads, isa);
    }
    return targets;
  }

  void by_variant() {
    std::vector<Aspects> failing = {aspects_of(*job_.target)};
    std::vector<Aspects> passing;
    for (const Target& target : alternatives()) {
      const Verdict verdict =
          executor_.attempt_afresh({&target, job_.instance, nullptr}, {.explain = Explain::no})
              .record.verdict;
      if (verdict != Verdict::skip)
        (is_wrong(verdict) ? failing : passing).push_back(aspects_of(target));
    }
    for (const Aspects& good : passing) {
      // Against the nearest variant that fails.
      const Aspects& bad = *std::ranges::min_element(
          failing, {}, [&](const Aspects& other) { return differing(other, good).size(); });
      std::set<std::string> keys = differing(bad, good);
      // Of several that differ, one that takes more than one value among the failures is no cause.
      const auto varies = [&](const std::string& key) {
        return std::ranges::any_of(
            failing, [&](const Aspects& other) { return other.at(key) != bad.at(key); });
      };
      if (!std::ranges::all_of(keys, varies)) std::erase_if(keys, varies);
      if (std::ranges::any_of(keys, [&](auto& key) { return contains(found_.causes, key); }))
        continue;
      for (const std::string& key : keys)
        add(key, fmt::format("the {}: it fails with {}, and passes with {}",
                             key == "isa" ? "ISA" : key, bad.at(key), good.at(key)));
    }
  }

  Executor& executor_;
  const Suspect& suspect_;
  const Job& job_;
  Verdict last_verdict_ = Verdict::pass;
  RootCause found_;
};

}  // namespace

RootCause find_root_cause(Executor& executor, const Suspect& suspect) {
  return Investigation(executor, suspect).run();
}

}  // namespace ulpgate
