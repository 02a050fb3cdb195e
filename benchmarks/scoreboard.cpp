// ulpgate-scoreboard [PROBLEMS_PER_OP [FIRST_SEED [plain|quantised]]]: ulpgate's judge and four
// common checks, on the same outputs of correct and faulty kernels. It prints Markdown, and exits
// with 1 if ulpgate raised a false alarm or caught less than 99% of the faults that count.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "call/attempt.h"
#include "call/worker_kernel.h"
#include "cases/generate.h"
#include "onednn_bugs.h"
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

// Planted in the quantised problems, beside those.
const Words narrow_faults = {"wrong_block",        "wrong_channel",    "bf16_scale",
                             "dropped_zero_point", "swapped_nibbles",  "signed_for_unsigned",
                             "wrapping",           "ties_away",        "fnuz_for_ocp",
                             "dropped_last_group", "bf16_dequantized", "saturating_pairs"};

// A fault counts where its rms error is this many times the worst correct kernel's.
constexpr double counting_ratio = 8;

struct Score {
  int64_t correct = 0;
  int64_t library_runs = 0;
  int64_t faulty = 0;
  std::map<std::string, int64_t> false_alarms;  // by check
  std::map<std::string, int64_t> caught;
  std::map<std::string, int64_t> kinds;  // the runs of each fault
  std::map<std::string, Words> misses;   // ulpgate's, by fault
  Words alarms;

  void merge(const Score& other) {
    correct += other.correct;
    library_runs += other.library_runs;
    faulty += other.faulty;
    for (const auto& [check, count] : other.false_alarms) false_alarms[check] += count;
    for (const auto& [check, count] : other.caught) caught[check] += count;
    for (const auto& [fault, count] : other.kinds) kinds[fault] += count;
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

  void play(Case source, const Words& planted) {
    problem_ = problem_of(instances_on(source, {}).front());
    const Attempt plain = run(source, "faulty", {});
    const Peers peers(problem_, plain.inputs);
    double worst = 0;
    const auto correct = [&](const std::string& backend, const std::string& method) {
      if (backend == "onednn" &&
          is_wrong_in_onednn(source, problem_, target_of(backend).platform.version))
        return;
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
    for (const auto& [backend, worker] : workers_) {
      if (!special && backend != "faulty") correct(backend, "");
    }
    for (const std::string& fault : planted) {
      const Attempt done = run(source, "faulty", {{"fault", fault}}, &plain);
      if (done.reused || !(peers.rms_error(done.outputs) > counting_ratio * worst)) continue;
      ++score.faulty;
      ++score.kinds[fault];
      if (!tally(score.caught, peers, done)) score.misses[fault].push_back(source.name);
    }
  }

  Score score;

 private:
  const Target& target_of(const std::string& backend) const {
    return *std::ranges::find(targets_.usable, backend, &Target::argument);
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
  fmt::print("\n| fault | missed by ulpgate | of runs | for example |\n|---|--:|--:|---|\n");
  for (const auto& [fault, runs] : score.kinds) {
    const auto missed = score.misses.find(fault);
    if (missed != score.misses.end()) {
      fmt::print("| `{}` | {} | {} | `{}` |\n", fault, missed->second.size(), with_commas(runs),
                 std::ranges::min(missed->second));
    } else if (contains(narrow_faults, fault)) {
      fmt::print("| `{}` | 0 | {} | |\n", fault, with_commas(runs));
    }
  }
  for (const std::string& alarm : score.alarms) fmt::print("false alarm: {}\n", alarm);
}

struct Board {
  std::string name;
  Variety variety;
  Words planted;
  Words backends;
  Words isas = {};
  // Ops with so many problems for each one of the others.
  std::map<std::string, int64_t> weights = {};
};

std::vector<Board> boards() {
  Words all_faults = faults;
  std::ranges::copy(narrow_faults, std::back_inserter(all_faults));
  return {{"plain",
           {.dtypes = {DType::f32, DType::f32, DType::f32, DType::bf16, DType::f16, DType::f64},
            .hard_fills = true,
            .special_values = true},
           faults,
           {"faulty", "onednn", "openblas"}},
          {"quantised",
           {.dtypes = {DType::i8, DType::i8, DType::i8, DType::u8, DType::i4, DType::u4,
                       DType::f8e4m3, DType::f8e4m3, DType::f8e5m2, DType::f8e4m3fnuz,
                       DType::f8e5m2fnuz, DType::f4e2m1},
            .hard_fills = true,
            .special_values = true},
           all_faults,
           {"faulty", "onednn"},
           // The one ISA on which its bugs with these types have been sorted out.
           {"avx2"},
           {{"matmul", 16}, {"conv", 8}, {"attention", 4}}}};
}

// Returns whether ulpgate did well enough.
bool play(const Board& board, int64_t per_op, int64_t first_seed) {
  TargetRequest request;
  request.backends = board.backends;
  request.variants.isas = board.isas;
  const Targets targets = find_targets(request);
  std::vector<std::future<Score>> shares(core_count());
  for (int64_t share = 0; share < std::ssize(shares); ++share) {
    shares[share] = std::async(std::launch::async, [&, share] {
      Referee referee(targets);
      for (int64_t seed = first_seed + share; seed < first_seed + per_op;
           seed += std::ssize(shares)) {
        for (const std::string& op : op_names()) {
          const int64_t weight = board.weights.contains(op) ? board.weights.at(op) : 1;
          for (int64_t i = 0; i < weight; ++i)
            referee.play(generated_case(*find_op(op), seed * weight + i, board.variety),
                         board.planted);
        }
      }
      return referee.score;
    });
  }
  Score total;
  for (std::future<Score>& share : shares) total.merge(share.get());
  fmt::print("## Problems: {}\n\n", board.name);
  print(total);
  fmt::print("\n");
  return total.alarms.empty() && percent(total.caught.at("ulpgate"), total.faulty) >= 99;
}

int play_all(int64_t per_op, int64_t first_seed, const std::string& only) {
  std::set<bool> outcomes;
  for (const Board& board : boards()) {
    if (only.empty() || only == board.name) outcomes.insert(play(board, per_op, first_seed));
  }
  return outcomes == std::set{true} ? 0 : 1;
}

}  // namespace
}  // namespace ulpgate

int main(int argc, char** argv) {
  return ulpgate::play_all(argc > 1 ? std::stoll(argv[1]) : 100, argc > 2 ? std::stoll(argv[2]) : 1,
                           argc > 3 ? argv[3] : "");
}
