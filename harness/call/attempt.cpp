#include "call/attempt.h"

#include <algorithm>
#include <list>
#include <set>

#include "baseline/compare.h"
#include "call/batch_invariance.h"
#include "call/step_run.h"
#include "graph/end_result.h"
#include "support/interrupt.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {
namespace {

// A graph whose unjudged steps hold more than this gives the shortcut up.
constexpr int64_t most_waiting_bytes = int64_t{256} << 20;
constexpr int64_t bytes_beside_the_tensors = 4096;

// Ends a graph at a step that was wrong or could not run.
struct Halted {};

struct PooledError {
  ErrorStats sum;  // its rms is the sum of squares

  void add(const ErrorStats& error) {
    sum = {sum.values + error.values,
           sum.rms + error.rms * error.rms * static_cast<double>(error.values),
           std::max(sum.max, error.max), std::max(sum.max_absolute, error.max_absolute),
           sum.independent + error.independent};
  }

  ErrorStats stats() const {
    const double rms = std::sqrt(sum.rms / static_cast<double>(std::max<int64_t>(sum.values, 1)));
    return for_record({sum.values, rms, sum.max, sum.max_absolute, sum.independent});
  }
};

class InstanceRun {
 public:
  InstanceRun(const OpenKernel& open, const Job& job, const Problem& problem,
              const AttemptOptions& options, Attempt& result)
      : shared_{open, job, options, result.findings},
        instance_(job.instance),
        graph_(instance_.source->graph),
        problem_(problem),
        options_(options),
        result_(result),
        record_(result.record),
        checks_batches_(instance_.batch &&
                        options.batch_invariance.value_or(instance_.source->batch_invariant)),
        keeps_tensors_(graph_ || options.keep_tensors || checks_batches_ ||
                       instance_.source->golden) {
    shortcut_ = !options.rejudge && std::ranges::any_of(job.stored, [&](const BaselineLine& line) {
      return may_serve(line) && may_vouch(line, record_);
    });
  }

  void run() {
    std::optional<Ending> ending;
    noting_errors([&] {
      ending = run_steps();
      for (const BaselineLine& line : shortcut_&& ending ? shared_.job.stored : History()) {
        if (may_serve(line) && vouches_for(line, record_)) return take_stored_record(line, *ending);
      }
    });
    // Also after an error, so that no output is dropped unjudged.
    check_waiting_steps();
    if (!ending || !result_.findings.all_clear()) return;
    noting_errors([&] {
      if (graph_ && !result_.reused) finish_graph(*ending);
      if (graph_) result_.outputs = ending->written;
      if (checks_batches_ && result_.findings.all_clear()) check_batches();
    });
  }

 private:
  bool may_serve(const BaselineLine& line) const {
    return !line.record.sampled || options_.sampling != Sampling::never;
  }

  template <class Action>
  void noting_errors(Action action) {
    using Kind = CallFailure::Kind;
    try {
      action();
    } catch (const Interrupted&) {
      throw;
    } catch (const std::bad_alloc&) {
      result_.findings.add(call_failure({Kind::out_of_memory}));
    } catch (const WorkerLost& lost) {
      result_.findings.add(call_failure({Kind::no_worker, lost.what()}));
    } catch (const std::exception& error) {
      result_.findings.add(call_failure({Kind::harness_error, error.what()}));
    }
  }

  std::optional<Ending> run_steps() {
    try {
      if (!graph_) {
        run_step(problem_, std::nullopt, true, [&](const Tensors& inputs) {
          options_.inputs != nullptr ? copy_into(inputs, *options_.inputs)
                                     : fill_inputs(instance_, problem_, inputs);
        });
        return Ending();
      }
      result_.inputs =
          options_.inputs != nullptr ? *options_.inputs : make_inputs(instance_, problem_);
      record_.input_digest = digest(result_.inputs);
      return evaluate_graph(instance_, result_.inputs,
                            std::bind_front(&InstanceRun::run_graph_step, this));
    } catch (const Halted&) {
      return std::nullopt;
    }
  }

  Tensors run_graph_step(const GraphStep& step, int64_t iteration, const Problem& problem,
                         const Tensors& inputs) {
    const StepPlace place = {++steps_, step.label, step.op, step.outputs,
                             graph_->training ? std::optional(iteration) : std::nullopt};
    const bool first_run = seen_.emplace(step.label, step.op, step.inputs).second;
    return run_step(problem, place, first_run,
                    [inputs](const Tensors& buffers) { copy_into(buffers, inputs); });
  }

  Tensors run_step(const Problem& problem, const std::optional<StepPlace>& place, bool first_run,
                   FillInputs fill) {
    if (waiting_bytes_ > most_waiting_bytes) check_waiting_steps();
    if (!waiting_.empty()) waiting_.back().release();
    if (!result_.findings.all_clear()) throw Halted();
    StepRun& step = waiting_.emplace_back(shared_, problem, place, first_run, std::move(fill));
    const Keep keep = keeps_tensors_ ? Keep::yes : Keep::no;
    if (shortcut_) {
      shortcut_ = step.call_for_shortcut(keep);
      waiting_bytes_ += (first_run ? 3 : 1) * memory_needed(problem) + bytes_beside_the_tensors;
    } else {
      step.call_first(keep);
    }
    Tensors outputs = step.outputs();
    note_calls(step);
    if (!shortcut_) check_waiting_steps();
    if (!result_.findings.all_clear()) throw Halted();
    return outputs;
  }

  // What the shortcut compares. The digests are chained in the order of the steps.
  void note_calls(const StepRun& step) {
    const Record& own = step.record();
    record_.arithmetic = loosest(record_.arithmetic, own.arithmetic);
    record_.output_digest =
        graph_ ? digest(record_.output_digest + own.output_digest) : own.output_digest;
    if (!graph_) {
      record_.input_digest = own.input_digest;
      record_.implementation = own.implementation;
    } else if (!graph_->fallback.empty()) {
      note_backend(*step.place());
    }
    if (shortcut_) chain_other_digest(record_.other_digest, step);
  }

  static void chain_other_digest(std::string& chain, const StepRun& step) {
    // 32 bits are enough beside the output's 64, and keep a baseline's line short.
    chain = digest(chain + step.record().other_digest).substr(0, 8);
  }

  void note_backend(const StepPlace& place) {
    if (!place.fallback.empty()) record_.implementation = "with " + place.fallback;
    const std::string& backend =
        place.fallback.empty() ? shared_.job.target->platform.backend : place.fallback;
    const std::string step = fmt::format("{} ({})", place.label, place.op);
    if (credited_.emplace(backend, step).second) result_.steps_by_backend[backend].push_back(step);
  }

  void check_waiting_steps() {
    shortcut_ = false;
    waiting_bytes_ = 0;
    if (waiting_.size() > 1) noting_errors([&] { waiting_.back().release(); });
    while (!waiting_.empty()) {
      StepRun& step = waiting_.front();
      noting_errors([&] { step.check(); });
      note_checks(step);
      // Later steps had its output for an input.
      if (step.went_wrong()) return waiting_.clear();
      waiting_.pop_front();
    }
  }

  void note_checks(const StepRun& step) {
    const Record& own = step.record();
    if (!graph_ || step.went_wrong()) {
      Record whole = own;
      whole.input_digest = record_.input_digest;
      whole.problem_digest = record_.problem_digest;
      whole.tolerance = record_.tolerance;
      if (whole.errors.size() == 1) whole.errors.clear();
      if (graph_ && !step.place()->fallback.empty())
        whole.implementation = "with " + step.place()->fallback;
      record_ = std::move(whole);
      take_tensors(step);
    } else {
      record_.arithmetic = loosest(record_.arithmetic, own.arithmetic);
      record_.nondeterministic = record_.nondeterministic || own.nondeterministic;
      record_.sampled = record_.sampled || own.sampled;
      record_.unlimited += own.unlimited;
      record_.admitted = std::max(record_.admitted, own.admitted);
      if (own.error) error_.add(*own.error);
      for (const auto& [output, error] : own.errors)
        errors_[step.place()->op + "." + output].add(error);
    }
    chain_other_digest(checked_other_digest_, step);
    record_.other_digest =
        result_.findings.all_clear() && options_.other_data ? checked_other_digest_ : "";
  }

  void take_tensors(const StepRun& step) {
    result_.calls = step.calls();
    if (!keeps_tensors_) return;
    result_.inputs = step.inputs();
    result_.outputs = step.outputs();
    result_.other_inputs = step.other_inputs();
    result_.other_outputs = step.other_outputs();
    if (instance_.source->golden) record_.golden = step.outputs();
  }

  void take_stored_record(const BaselineLine& line, const Ending& ending) {
    for (StepRun& step : waiting_) step.accept_by_digest();
    const std::string implementation = record_.implementation;
    record_ = line.record;
    record_.samples = graph_ ? sample_values(ending.results) : waiting_.front().record().samples;
    record_.implementation = implementation;
    if (!graph_) take_tensors(waiting_.front());
    result_.reused = true;
    waiting_.clear();
  }

  void finish_graph(const Ending& ending) {
    record_.samples = sample_values(ending.results);
    for (const double loss : ending.losses)
      record_.losses.push_back(as_printed(instance_.dtype, loss));
    record_.error = error_.stats();
    for (const auto& [output, error] : errors_) {
      if (errors_.size() > 1) record_.errors[output] = error.stats();
    }
    if (options_.judge && options_.inputs == nullptr)
      result_.findings.add(check_end_result(instance_, ending, options_.explain, record_));
  }

  void check_batches() {
    check_batch_invariance(instance_, result_.inputs, result_.outputs, result_.findings,
                           [&](const Instance& sized, const Tensors& inputs, bool judged) {
                             return attempt(shared_.open, {shared_.job.target, sized},
                                            problem_of(sized),
                                            {.explain = options_.explain,
                                             .keep_tensors = true,
                                             .repeats = 0,
                                             .other_data = false,
                                             .judge = judged,
                                             .batch_invariance = false,
                                             .sampling = options_.sampling,
                                             .inputs = &inputs});
                           });
  }

  const StepRun::Shared shared_;
  const Instance& instance_;
  const std::optional<Graph>& graph_;
  const Problem& problem_;
  const AttemptOptions& options_;
  Attempt& result_;
  Record& record_;
  bool checks_batches_;
  bool keeps_tensors_;

  bool shortcut_;               // may still hold
  std::list<StepRun> waiting_;  // called, and not yet judged
  int64_t waiting_bytes_ = 0;
  int64_t steps_ = 0;
  std::set<std::tuple<std::string, std::string, GraphStep::Bindings>> seen_;
  std::set<std::pair<std::string, std::string>> credited_;
  std::string checked_other_digest_;
  PooledError error_;
  std::map<std::string, PooledError> errors_;
};

}  // namespace

Attempt blank_attempt(const Job& job, const Problem& problem) {
  const Resolved& settings = *job.instance.settings;
  return {{},
          {.arithmetic = settings.arithmetic,
           .tolerance = describe(settings.tolerance),
           .problem_digest = problem_digest(job.instance, problem, job.options())}};
}

Attempt attempt(const OpenKernel& open, const Job& job, const Problem& problem,
                const AttemptOptions& options) {
  Attempt result = blank_attempt(job, problem);
  const Deadline start = in_seconds(0);
  InstanceRun(open, job, problem, options, result).run();
  result.seconds = (in_seconds(0) - start).count();
  // A run that was cut short has no output that a baseline could keep.
  if (!result.findings.all_clear() && !is_wrong(result.verdict())) {
    result.record.output_digest = result.record.other_digest = "";
    result.record.golden = {};
  }
  if (!options.keep_tensors) result.inputs = result.outputs = {};
  return result;
}

}  // namespace ulpgate
