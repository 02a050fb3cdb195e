#include "call/attempt.h"

#include <ulpgate/plugin.h>

#include "baseline/compare.h"
#include "ops/op.h"
#include "support/error.h"
#include "tensor/digest.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {
namespace {

// Ends an attempt early: the kernel was not run, or did not return properly.
struct Stopped {
  Verdict verdict;
  std::string message;
};

Symptom symptom_of(Verdict stopped) {
  if (stopped == Verdict::skip) return Symptom::none;
  return stopped == Verdict::crash     ? Symptom::memory
         : stopped == Verdict::timeout ? Symptom::timeout
                                       : Symptom::error;
}

Record blank_record(const Trial& trial) {
  return {.arithmetic = trial.settings.arithmetic,
          .tolerance = describe(trial.settings.tolerance),
          .problem_digest = trial.problem_digest};
}

Trial trial_of(const Job& job, const Problem& problem) {
  const Instance& instance = job.instance;
  return {problem,
          *instance.settings,
          job.options(),
          instance.seed,
          instance.source->deterministic,
          [&](const Tensors& inputs) { fill_inputs(instance, problem, inputs); },
          instance.source->golden,
          problem_digest(instance, problem, job.options()),
          job.stored};
}

template <class Request>
Reply ask(Request request) {
  try {
    Reply reply = request();
    if (reply.status == ULPGATE_OK) return reply;
    const std::string message = reply.fact("message");
    if (reply.status == ULPGATE_UNSUPPORTED || reply.status == ULPGATE_OUT_OF_MEMORY) {
      throw Stopped{Verdict::skip, message.empty() ? "unsupported" : message};
    }
    throw Stopped{Verdict::fail, "the back end reported an error: " + message};
  } catch (const WorkerLost& lost) {
    throw Stopped{lost.timed_out ? Verdict::timeout : Verdict::crash, lost.what()};
  }
}

void append(Words& lines, const Words& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

class Attempter {
 public:
  Attempter(Worker& worker, const Trial& trial, const AttemptOptions& options)
      : worker_(worker),
        trial_(trial),
        problem_(trial.problem),
        options_(options),
        buffers_(problem_, worker),
        result_{blank_record(trial)} {}

  Attempt run() {
    try {
      note_choices(ask(
          [&] { return worker_.prepare(buffers_.wire(trial_.options, options_.scratch_limit)); }));
      trial_.fill(buffers_.inputs());
      buffers_.place_inputs();
      record().input_digest = digest(buffers_.inputs());
      if (options_.keep_tensors) result_.inputs = copy_of(buffers_.inputs());
      const bool memory_is_sound = first_call();
      keep_outputs();
      record().golden = trial_.golden ? copy_of(buffers_.outputs()) : Tensors();
      const bool repeats = !result_.reused || trial_.deterministic;
      while (repeats && result_.calls <= options_.repeats && !is_wrong(record().verdict)) repeat();
      if (options_.probe && memory_is_sound && !result_.reused &&
          record().verdict != Verdict::flaky)
        probe();
    } catch (const Stopped& stopped) {
      record().verdict = stopped.verdict;
      result_.message = {stopped.message};
      result_.symptom = symptom_of(stopped.verdict);
    }
    if (record().nondeterministic && !is_wrong(record().verdict)) {
      result_.message.emplace_back("nondeterministic: the bits vary between calls, within budget");
    }
    return std::move(result_);
  }

 private:
  void keep_outputs() {
    if (options_.keep_tensors) result_.outputs = copy_of(buffers_.outputs());
  }

  Record& record() { return result_.record; }

  Computation computation() {
    return {problem_, buffers_.inputs(), buffers_.outputs(), record().arithmetic,
            options_.sampling};
  }

  void note_choices(const Reply& reply) {
    if (const std::string chosen = reply.fact("implementation"); !chosen.empty()) {
      record().implementation = chosen;
    }
    try {
      for (const std::string& declared : reply.all("arithmetic")) {
        record().arithmetic =
            loosest(record().arithmetic, read_arithmetic(JsonNode::parse(declared, "arithmetic")));
      }
    } catch (const InputError& error) {
      throw Stopped{Verdict::fail, std::string("the back end declared bad ") + error.what()};
    }
  }

  MemoryReport call() {
    buffers_.poison_outputs();
    const Reply reply = ask([&] { return worker_.execute(); });
    note_choices(reply);
    MemoryReport report = buffers_.inspect();
    append(report.faults, reply.all("memory_fault"));
    return report;
  }

  // Misused memory fails a result whatever its values, which are judged only to say more.
  Finding examine(const MemoryReport& memory) {
    Finding finding;
    if (options_.judge && memory.inputs_intact && find_op(problem_.op) != nullptr) {
      finding = judge(computation(), trial_.settings.tolerance, options_.explain);
    }
    if (finding.verdict == Verdict::fail)
      result_.symptom = finding.lost_precision ? Symptom::precision : Symptom::values;
    if (!memory.faults.empty()) {
      result_.symptom = Symptom::memory;
      if (finding.verdict != Verdict::fail) finding.diagnosis.clear();
      finding.verdict = Verdict::fail;
      finding.diagnosis.insert(finding.diagnosis.begin(), memory.faults.begin(),
                               memory.faults.end());
    }
    return finding;
  }

  bool first_call() {
    ++result_.calls;
    const MemoryReport memory = call();
    record().output_digest = digest(buffers_.outputs());
    result_.reused = memory.faults.empty() && options_.trusts(trial_.stored) &&
                     vouches_for(trial_.stored->record, record());
    if (result_.reused) {
      const std::string implementation = record().implementation;
      record() = trial_.stored->record;
      record().implementation = implementation;
      return true;
    }
    result_.take(examine(memory), buffers_.outputs());
    return memory.faults.empty();
  }

  void repeat() {
    ++result_.calls;
    Finding second;
    try {
      const MemoryReport memory = call();
      if (memory.faults.empty() && digest(buffers_.outputs()) == record().output_digest) return;
      second = examine(memory);
      if (is_wrong(second.verdict)) {
        record().output_digest = digest(buffers_.outputs());
        keep_outputs();
      }
    } catch (const Stopped& stopped) {
      if (stopped.verdict == Verdict::skip) throw;
      second = {.verdict = stopped.verdict, .diagnosis = {stopped.message}};
      result_.symptom = symptom_of(stopped.verdict);
    }
    record().nondeterministic = true;
    if (is_wrong(second.verdict)) {
      record().verdict = Verdict::flaky;
      result_.message = {fmt::format("the first call passed, and call {} on the same input did not",
                                     result_.calls)};
      append(result_.message, second.diagnosis);
      result_.picture = std::move(second.picture);
      if (second.error) record().error = for_record(*second.error);
    } else if (trial_.deterministic) {
      record().verdict = Verdict::fail;
      result_.symptom = Symptom::varying_bits;
      result_.message = {R"(two calls gave other bits, and the case says "deterministic": true)"};
    }
  }

  void probe() {
    const std::optional<Fill> fill = probe_fill(problem_, record().arithmetic);
    if (!fill) return;
    for (const auto& [name, input] : buffers_.inputs())
      fill_tensor(input, *fill, trial_.seed, name);
    buffers_.place_inputs();
    const MemoryReport memory = call();
    Finding finding = memory.faults.empty()
                          ? judge_probe(computation(), options_.explain)
                          : Finding{.verdict = Verdict::fail, .diagnosis = memory.faults};
    record().probe = name_of(finding.verdict);
    if (finding.verdict == Verdict::fail)
      result_.symptom = memory.faults.empty() ? Symptom::values : Symptom::memory;
    Words& message = result_.message;
    if (finding.sampled) {
      record().sampled = true;
      message.emplace_back("the exact probe was sampled: an epilogue or rounding hides its sums");
    }
    if (finding.verdict == Verdict::inconclusive) {
      message.emplace_back("the exact probe proves nothing here: its answer is mostly zeros");
    } else if (record().verdict == Verdict::fail && !message.empty()) {
      // The probe knows better than any guess from the size of the errors.
      if (finding.verdict == Verdict::fail) std::erase_if(message, is_about_precision);
      message.front() += finding.verdict == Verdict::pass
                             ? "; the exact probe passes"
                             : "; the exact probe fails too, so this is indexing, not precision";
    } else if (finding.verdict == Verdict::fail) {
      record().verdict = Verdict::fail;
      finding.diagnosis.insert(finding.diagnosis.begin(),
                               "the exact probe fails, so a term is missing, extra or misplaced");
      append(finding.diagnosis, message);
      message = std::move(finding.diagnosis);
      result_.picture = std::move(finding.picture);
    }
  }

  Worker& worker_;
  const Trial& trial_;
  const Problem& problem_;
  AttemptOptions options_;
  KernelBuffers buffers_;
  Attempt result_;
};

}  // namespace

void Attempt::take(Finding finding, const Tensors& judged_outputs) {
  record.verdict = finding.verdict;
  record.sampled = finding.sampled;
  record.samples = sample_values(judged_outputs);
  if (finding.error) record.error = for_record(*finding.error);
  message = std::move(finding.diagnosis);
  picture = std::move(finding.picture);
}

Record blank_record(const Job& job, const Problem& problem) {
  return blank_record(trial_of(job, problem));
}

Attempt attempt(Worker& worker, const Trial& trial, const AttemptOptions& options) {
  try {
    return Attempter(worker, trial, options).run();
  } catch (const std::bad_alloc&) {
    return {blank_record(trial), {"out of memory"}};
  }
}

Attempt attempt(Worker& worker, const Job& job, const Problem& problem,
                const AttemptOptions& options) {
  return attempt(worker, trial_of(job, problem), options);
}

}  // namespace ulpgate
