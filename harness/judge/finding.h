// What the checks find, as data. report/findings.cpp puts it into words.
#pragma once

#include <map>
#include <memory>
#include <variant>

#include "judge/assessment.h"
#include "support/rate.h"

namespace ulpgate {

// Raise it if the unit of the errors shrinks. Stored passes are then judged again, and their errors
// are no longer compared. A check that only some problems gain revises their other_digest instead.
constexpr int judge_version = 1;

enum class Check {
  call,  // the back end accepted the problem, and returned
  memory,
  floating_point_state,
  budget,
  repeat,
  probe,
  other_data,
  batch_invariance,
  end_result,
  confirmation,  // of a failure, in a fresh worker
  golden,
  baseline
};

inline const Words check_names = {
    "call",       "memory",           "floating_point_state", "budget",       "repeat", "probe",
    "other_data", "batch_invariance", "end_result",           "confirmation", "golden", "baseline"};

inline const std::string& name_of(Check check) { return check_names[static_cast<size_t>(check)]; }

// A kernel was not run, or did not return properly.
struct CallFailure {
  enum class Kind {
    skipped_by_rule,
    unsupported,
    unreadable,  // the plugin has not asked for this type or attribute, and might misread it
    too_large,
    out_of_memory,
    file_size_limit,
    error,
    bad_declaration,
    worker_lost,
    no_worker,
    not_opened,
    harness_error
  };

  Kind kind;
  std::string reason = {};  // in the words of the rule, the plugin or the system
  int64_t bytes = 0;        // that were needed
  bool in_release = false;
};

// In the buffer that the finding's `output` names.
struct MemoryFault {
  enum class Kind {
    unwritten,
    read_padding,
    wrote_gaps,
    past_the_end,
    before_the_start,
    overwritten_input
  };

  Kind kind;
  int64_t values = 0;
  int64_t total = 0;
  int64_t scratch = 0;  // the scratch buffer's number from 1, if it is one
};

// What a kernel left changed in the floating-point control registers.
struct ModeChange {
  bool rounding = false;
  bool flush_to_zero = false;
  bool other = false;  // traps, or the x87 precision
};

// The kernel wrote the output to memory of its own, from which it was copied.
struct Unguarded {};

// Two calls on the same input gave other bits.
struct VaryingBits {};

// On other data, the output depends on the call before. It may be that call's own.
struct OldResult {
  bool same_bits;
};

struct BatchDifference {
  DType dtype;
  std::vector<int64_t> element;  // in the larger batch
  std::array<int64_t, 2> batches;
  std::array<double, 2> values;
  bool is_decode_step = false;  // the smaller batch
};

// Between a graph's end result and the f64 run's.
struct EndGap {
  enum class Kind { outside_tolerance, met_by_luck, beyond_rounding };

  Kind kind;
  std::vector<int64_t> element = {};
  double size = 0;
  double spread = 0;  // how far rounding alone moves it
  Tolerance tolerance = {};
  // For a diagnosis: a tolerance that would do, and the smallest listed batch size that needs none.
  double needed_atol = 0;
  bool batched = false;
  std::optional<int64_t> steady_batch = {};
};

// What a replay of a flaky failure does: so many fresh workers, with so many calls in each.
struct Effort {
  int64_t workers = 4;
  int64_t calls = 500;
};

// A failure comes and goes.
struct Intermittent {
  Words ran_before = {};  // in the worker where it failed, unless it also fails without them
  bool needs_earlier_cases = false;
  Rate calls = {};  // in fresh workers
  Effort to_show = {};
};

enum class GoldenGap { not_recorded, other_shape, other_hardware };
enum class Regression { now_skipped, looser_arithmetic, less_accurate, less_accurate_pooled };

// A step of a graph, each time that it runs.
struct StepPlace {
  int64_t number = 0;  // from 1, in the order of running
  std::string label = {};
  std::string op = {};
  std::map<std::string, std::string> outputs = {};  // the op's name for a tensor -> the case's
  std::optional<int64_t> iteration = {};            // of a training, from 0
  std::string fallback = {};  // the back end that ran it, unless the job's own did
};

// The inputs of a call.
enum class Data { own, probe, other, other_batch };

// Which other data. Every op has the first, and its family may have more.
enum class SecondInput {
  mirrored,
  spikes,
  large_scores,
  tiny_variance,
  large_mean,
  distinct_values,
  ordinary_values  // for a case whose own are not
};

struct Finding {
  Check check;
  Verdict verdict = Verdict::pass;  // if this were the only finding
  std::string output = {};          // empty if it is about the whole call
  std::variant<std::monostate, Assessment, CallFailure, MemoryFault, ModeChange, VaryingBits,
               OldResult, BatchDifference, EndGap, Intermittent, GoldenGap, Regression, Unguarded>
      detail = {};
  Data data = Data::own;
  int64_t call = 1;                                  // on the own data, from 1
  int64_t batch = 0;                                 // with Data::other_batch
  std::shared_ptr<const StepPlace> step = {};        // null in a case of one op
  SecondInput second_input = SecondInput::mirrored;  // with Data::other

  template <class Detail>
  const Detail* as() const {
    return std::get_if<Detail>(&detail);
  }

  bool is(CallFailure::Kind kind) const {
    return as<CallFailure>() != nullptr && as<CallFailure>()->kind == kind;
  }

  bool ends_the_checks() const { return is_wrong(verdict) || verdict == Verdict::skip; }
  int64_t step_number() const { return step ? step->number : 0; }
};

}  // namespace ulpgate
