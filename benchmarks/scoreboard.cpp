// ulpgate-scoreboard [PROBLEMS_PER_OP [FIRST_SEED]]: ulpgate's judge and four common checks, on the
// same outputs of correct and faulty kernels. It prints Markdown, and exits with 1 if ulpgate
// raised a false alarm or caught less than 99% of the faults that count.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "call/attempt.h"
#include "call/worker_kernel.h"
#include "cases/generate.h"
#include "peers.h"
#include "report/findings.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

const Words methods = {"",         "sequential", "reversed", "fused",    "four_lanes",
                       "pairwise", "split",      "kahan",    "shuffled", "reciprocal",
                       "online",   "welford",    "folded",   "wide"};

// Those that show in the values of one call. Memory checks and races are beyond the peers' aim.
const Words faults = {"tf32_inputs",
                      "bf16_inputs",
                      "f16_output",
                      "truncated_output",
                      "single_precision",
                      "f16_accumulator",
                      "bf16_partial_sums",
                      "truncating_accumulator",
                      "bf16_probabilities",
                      "fast_exp",
                      "fast_reciprocal",
                      "tanh_for_erf",
                      "short_constant",
                      "clipped_tails",
                      "naive_variance",
                      "sample_variance",
                      "epsilon_outside",
                      "unshifted_exp",
                      "log_of_softmax",
                      "guarded_divisor",
                      "stale_maximum",
                      "masked_block",
                      "masked_row",
                      "causal_off_by_one",
                      "interleaved_heads",
                      "swallowed_nan",
                      "dropped_tail",
                      "repeated_term",
                      "padded_count",
                      "unwritten_tail",
                      "read_output",
                      "short_index",
                      "one_wrong_value",
                      "large_batch",
                      "first_batch_only",
                      "vector_as_batch",
                      "ignored_transpose",
                      "tail_without_bias",
                      "unsummed_gradient",
                      "half_gradient",
                      "constant_statistics",
                      "counted_ignored",
                      "swapped_pads",
                      "ignored_dilation",
                      "first_group_only",
                      "last_image_only",
                      "zero_padding",
                      "whole_window",
                      "every_tie"};

// These are no correct kernels: cases/onednn-bugs.json shows each.
const Words wrong_in_onednn = {"log", "log_softmax", "log_softmax_grad", "rms_norm_grad"};

// A fault counts where its rms error is this many times the worst correct kernel's.
constexpr double counting_ratio = 8;

struct Score {
  int64_t correct = 0;
  int64_t library_runs = 0;
  int64_t faulty = 0;
  std::map<std::string, int64_t> false_alarms;  // by check
  std::map<std::string, int64_t> caught;
  std::set<std::string> kinds;
  std::map<std::string, Words> misses;  // ulpgate's, by fault
  Words alarms;

  void merge(const Score& other) {
    correct += other.correct;
    library_runs += other.library_runs;
    faulty += other.faulty;
    for (const auto& [check, count] : other.false_alarms) false_alarms[check] += count;
    for (const auto& [check, count] : other.caught) caught[check] += count;
    kinds.insert(other.kinds.begin(), other.kinds.end());
    for (const auto& [fault, cases] : other.misses)
      std::ranges::copy(cases, std::back_inserter(misses[fault]));
    std::ranges::copy(other.alarms, std::back_inserter(alarms));
  }
};

class Referee {
 public:
  explicit Referee(const Targets& targets) : targets_(targets) {
    for (const Target& target : targets.usable)
      workers_[target.platform.backend] = std::make_shared<Worker>(target.launch);
  }

  void play(Case source) {
    problem_ = problem_of(instances_on(source, {}).front());
    const Attempt plain = run(source, "faulty", {});
    const Peers peers(problem_, plain.inputs);
    double worst = 0;
    const auto correct = [&](const std::string& backend, const std::string& method) {
      if (backend == "onednn" && is_wrong_in_onednn(source.op)) return;
      const Attempt done = run(source, backend, {{"method", method}});
      // A method that changes no bit here is no further run.
      if (done.verdict() == Verdict::skip ||
          (!method.empty() && done.record.output_digest == plain.record.output_digest))
        return;
      ++score.correct;
      score.library_runs += backend == "faulty" ? 0 : 1;
      if (tally(score.false_alarms, peers, done)) {
        const Words why =
            describe(run(source, backend, {{"method", method}}, nullptr, Explain::yes).findings);
        score.alarms.push_back(fmt::format("{} {} {}: {}\n  {}", source.name, backend, method,
                                           canonical_key(problem_), join(why, "\n  ")));
      } else {
        worst = std::max(worst, peers.rms_error(done.outputs));
      }
    };
    for (const std::string& method : methods) correct("faulty", method);
    // What libraries do with NaN and infinities is a matter for rules in case files.
    const bool special = std::ranges::any_of(source.inputs, [](auto& input) {
      return input.second.fill.value_or(Fill()).kind == Fill::Kind::special;
    });
    for (const char* library : {"onednn", "openblas"}) {
      if (!special) correct(library, "");
    }
    for (const std::string& fault : faults) {
      const Attempt done = run(source, "faulty", {{"fault", fault}}, &plain);
      if (done.reused || !(peers.rms_error(done.outputs) > counting_ratio * worst)) continue;
      ++score.faulty;
      score.kinds.insert(fault);
      if (!tally(score.caught, peers, done)) score.misses[fault].push_back(source.name);
    }
  }

  Score score;

 private:
  const Target& target_of(const std::string& backend) const {
    return *std::ranges::find(targets_.usable, backend, &Target::argument);
  }

  // oneDNN 2 also rounds inner results to bf16, in softmax and in pooling's gradients.
  bool is_wrong_in_onednn(const std::string& op) const {
    return contains(wrong_in_onednn, op) ||
           (problem_.dtype == DType::bf16 &&
            target_of("onednn").platform.version.starts_with("2."));
  }

  // An output equal to `known` is not judged again.
  Attempt run(Case& source, const std::string& backend, const Options& options,
              const Attempt* known = nullptr, Explain explain = Explain::no) {
    source.options["faulty"] = options;
    const Target& target = target_of(backend);
    BaselineLine stored =
        known != nullptr ? BaselineLine{known->verdict(), known->record} : BaselineLine();
    const Job job = {&target, instances_on(source, target.platform).front(), {&stored, 1}};
    stored.record.problem_digest = blank_attempt(job, problem_).record.problem_digest;
    const auto open = [&](const KernelRequest& request) {
      return kernel_in(
          request.fresh_worker ? std::make_shared<Worker>(target.launch) : workers_.at(backend),
          request.problem, job.options(), 1 << 30);
    };
    Attempt done = attempt(open, job, problem_, {.explain = explain, .keep_tensors = true});
    if (done.verdict() == Verdict::crash)
      workers_[backend] = std::make_shared<Worker>(target.launch);
    return done;
  }

  // Returns whether ulpgate objects.
  static bool tally(std::map<std::string, int64_t>& objections, const Peers& peers,
                    const Attempt& done) {
    const bool wrong = is_wrong(done.verdict());
    objections["ulpgate"] += wrong ? 1 : 0;
    objections["exact integers only"] += done.record.probe == "fail" ? 1 : 0;
    for (const auto& [check, objects] : peers.objections(done.outputs))
      objections[check] += objects ? 1 : 0;
    return wrong;
  }

  const Targets& targets_;
  std::map<std::string, std::shared_ptr<Worker>> workers_;
  Problem problem_;
};

double percent(int64_t part, int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

void print(const Score& score) {
  fmt::print(
      "| check | false alarms in {} correct runs | caught of {} faulty runs |\n|---|--:|--:|\n",
      with_commas(score.correct), with_commas(score.faulty));
  Words checks = {"ulpgate"};
  for (const auto& [check, count] : score.caught) {
    if (check != checks.front()) checks.push_back(check);
  }
  for (const std::string& check : checks) {
    fmt::print("| {} | {} | {:.2f}% |\n", check, with_commas(score.false_alarms.at(check)),
               percent(score.caught.at(check), score.faulty));
  }
  fmt::print(
      "\nThe faulty runs cover {} kinds of fault; {} of the correct runs are oneDNN's and "
      "OpenBLAS's.\n",
      score.kinds.size(), with_commas(score.library_runs));
  fmt::print("\n| fault that ulpgate missed | runs | for example |\n|---|--:|---|\n");
  for (const auto& [fault, cases] : score.misses)
    fmt::print("| `{}` | {} | `{}` |\n", fault, cases.size(), std::ranges::min(cases));
  for (const std::string& alarm : score.alarms) fmt::print("false alarm: {}\n", alarm);
}

int play_all(int64_t per_op, int64_t first_seed) {
  TargetRequest request;
  request.backends = {"faulty", "onednn", "openblas"};
  const Targets targets = find_targets(request);
  const Variety variety = {
      .dtypes = {DType::f32, DType::f32, DType::f32, DType::bf16, DType::f16, DType::f64},
      .hard_fills = true,
      .special_values = true};
  std::vector<std::future<Score>> shares(core_count());
  for (int64_t share = 0; share < std::ssize(shares); ++share) {
    shares[share] = std::async(std::launch::async, [&, share] {
      Referee referee(targets);
      for (int64_t seed = first_seed + share; seed < first_seed + per_op;
           seed += std::ssize(shares)) {
        for (const std::string& op : op_names())
          referee.play(generated_case(*find_op(op), seed, variety));
      }
      return referee.score;
    });
  }
  Score total;
  for (std::future<Score>& share : shares) total.merge(share.get());
  print(total);
  return total.alarms.empty() && percent(total.caught.at("ulpgate"), total.faulty) >= 99 ? 0 : 1;
}

}  // namespace
}  // namespace ulpgate

int main(int argc, char** argv) {
  return ulpgate::play_all(argc > 1 ? std::stoll(argv[1]) : 100,
                           argc > 2 ? std::stoll(argv[2]) : 1);
}
