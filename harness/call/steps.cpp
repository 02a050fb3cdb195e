#include "call/steps.h"

#include <algorithm>

#include "baseline/compare.h"
#include "graph/ensemble.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

// An end result within so many spreads of the f64 run is explained by rounding.
constexpr double explained_spreads = 4;

// Ends the evaluation at a step that was wrong or could not run.
struct Halted {
  Attempt attempt;
};

std::string describe(const Place& place, const Graph& graph, const Words& diagnosis) {
  const std::string text = join(diagnosis, "\n");
  Words all;
  Words named;
  for (const auto& [role, tensor] : place.step.outputs) {
    all.push_back(tensor);
    if (text.find(role + "[") != std::string::npos) named.push_back(tensor);
  }
  return fmt::format("{}{} ({}, writing {})", place.step.label,
                     graph.training ? fmt::format(" in iteration {}", place.iteration + 1) : "",
                     place.step.op, join(named.empty() ? all : named, ", "));
}

class StepRunner {
 public:
  StepRunner(Worker& worker, const std::function<Worker&()>& fallback, const Job& job,
             const Problem& whole, const AttemptOptions& options)
      : worker_(worker),
        fallback_(fallback),
        job_(job),
        graph_(*job.instance.source->graph),
        options_(options),
        total_{blank_record(job, whole)} {
    const Tensors inputs = make_inputs(job.instance, whole);
    total_.record.input_digest = digest(inputs);
    if (options.keep_tensors) total_.inputs = inputs;
  }

  Attempt run() {
    try {
      ending = evaluate_graph(
          job_.instance, [&](const Place& place, const Problem& problem, const Tensors& inputs) {
            return compute(place, problem, inputs);
          });
    } catch (Halted& halted) {
      halted.attempt.record.problem_digest = total_.record.problem_digest;
      halted.attempt.record.input_digest = total_.record.input_digest;
      return std::move(halted.attempt);
    }
    Record& record = total_.record;
    record.verdict = Verdict::pass;
    record.samples = sample_values(ending.results);
    for (const double loss : ending.losses)
      record.losses.push_back(std::stod(format_value(job_.instance.dtype, loss)));
    error_.rms = std::sqrt(error_.rms / static_cast<double>(std::max<int64_t>(error_.values, 1)));
    record.error = for_record(error_);
    return total_;
  }

  Ending ending;

 private:
  Tensors compute(const Place& place, const Problem& problem, const Tensors& inputs) {
    Resolved settings = *job_.instance.settings;
    settings.tolerance = {};
    Trial trial = {problem,
                   settings,
                   job_.options(),
                   job_.instance.seed,
                   job_.instance.source->deterministic,
                   [&](const Tensors& staged) {
                     for (const auto& [name, input] : inputs)
                       std::ranges::copy(input.bytes(), staged.at(name).bytes().begin());
                   }};
    AttemptOptions options = options_;
    options.keep_tensors = true;
    // Later iterations run the same kernels.
    if (place.iteration > 0) options.probe = false;
    if (place.iteration > 0 && options.repeats == 1 && !trial.deterministic) options.repeats = 0;
    Attempt done = attempt(worker_, trial, options);
    if (done.record.verdict == Verdict::skip && !graph_.fallback.empty()) {
      trial.options = job_.instance.source->options_for(graph_.fallback);
      done = attempt(fallback_(), trial, options);
      total_.record.implementation = "with " + graph_.fallback;
    }
    if (done.record.verdict == Verdict::skip) {
      done.message = {
          fmt::format("{} ({}): {}", place.step.label, place.step.op, join(done.message, "; "))};
      throw Halted{{Record(), done.message}};
    }
    if (is_wrong(done.record.verdict)) {
      done.message.insert(done.message.begin(),
                          "the first bad step is " + describe(place, graph_, done.message));
      throw Halted{std::move(done)};
    }
    add(done.record);
    return done.outputs;
  }

  void add(const Record& step) {
    Record& record = total_.record;
    record.output_digest = digest(record.output_digest + step.output_digest);
    record.arithmetic = loosest(record.arithmetic, step.arithmetic);
    record.nondeterministic = record.nondeterministic || step.nondeterministic;
    record.sampled = record.sampled || step.sampled;
    const ErrorStats error = step.error.value_or(ErrorStats());
    error_ = {error_.values + error.values,
              error_.rms + error.rms * error.rms * static_cast<double>(error.values),
              std::max(error_.max, error.max), std::max(error_.max_absolute, error.max_absolute)};
  }

  Worker& worker_;
  const std::function<Worker&()>& fallback_;
  const Job& job_;
  const Graph& graph_;
  AttemptOptions options_;
  Attempt total_;
  ErrorStats error_;  // its rms is the sum of squares until the end
};

std::string remedy(const Instance& instance, const Ensemble& ensemble, double gap) {
  const std::string wider =
      fmt::format("a tolerance of atol {:.1g}",
                  std::max(2 * gap, explained_spreads * ensemble.largest_spread()));
  for (const std::optional<int64_t> batch : possible_batches(*instance.source)) {
    if (batch <= instance.batch) continue;
    Instance larger = instance;
    larger.batch = batch;
    if (Ensemble(larger).can_meet(instance.settings->tolerance)) {
      return fmt::format("the smallest listed batch size that can meet it is {}; this one needs {}",
                         *batch, wider);
    }
  }
  return (instance.batch ? "no larger listed batch size can meet it; this one needs "
                         : "it needs ") +
         wider;
}

// The steps are right, so nothing here can be a kernel's failure.
void judge_ending(Attempt& done, const Instance& instance, const Ending& ending, Explain explain) {
  const Ensemble ensemble(instance);
  for (const double loss : ensemble.exact().losses)
    done.record.reference_losses.push_back(std::stod(format_value(instance.dtype, loss)));
  const Tolerance& tolerance = instance.settings->tolerance;
  const bool fixed = tolerance.kind != Tolerance::Kind::budget;
  if (const auto miss = fixed ? ensemble.miss(ending, tolerance) : std::nullopt) {
    done.record.verdict = Verdict::unstable;
    done.message = {fmt::format("every step is within its budget, but {} is {:.2g} from the f64 "
                                "run, outside the tolerance ({})",
                                miss->element, miss->size, describe(tolerance)),
                    fmt::format("rounding alone moves it by about {:.2g}: the kernels are right, "
                                "and the case asks too much",
                                miss->spread)};
    if (explain == Explain::yes) done.message.push_back(remedy(instance, ensemble, miss->size));
  } else if (fixed && !ensemble.can_meet(tolerance)) {
    done.message = {fmt::format(
        "it met its tolerance by luck: rounding alone moves the end result by about {:.2g}",
        ensemble.largest_spread())};
  } else if (const Ensemble::Gap gap = ensemble.widest_gap(ending);
             gap.size > explained_spreads * tolerance.scale * gap.spread) {
    done.message = {
        fmt::format("every step is within its budget, but {} is {:.2g} from the f64 run, where "
                    "rounding gave {:.2g}; a ReLU or a maximum may have flipped",
                    gap.element, gap.size, gap.spread)};
  }
}

}  // namespace

Attempt attempt_steps(Worker& worker, const std::function<Worker&()>& fallback, const Job& job,
                      const Problem& whole, const AttemptOptions& options) {
  if (options.trusts(job.stored) && !job.instance.source->deterministic) {
    AttemptOptions unjudged = options;
    unjudged.judge = unjudged.probe = false;
    unjudged.repeats = 0;
    Attempt quick = StepRunner(worker, fallback, job, whole, unjudged).run();
    if (quick.record.verdict != Verdict::pass) return quick;
    if (vouches_for(job.stored->record, quick.record))
      return {.record = job.stored->record, .reused = true};
  }
  StepRunner runner(worker, fallback, job, whole, options);
  Attempt done = runner.run();
  if (done.record.verdict == Verdict::pass)
    judge_ending(done, job.instance, runner.ending, options.explain);
  return done;
}

}  // namespace ulpgate
