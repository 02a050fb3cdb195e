#include "run/attempt.h"

#include <ulpgate/plugin.h>

#include "baseline/compare.h"
#include "ops/op.h"
#include "support/error.h"
#include "tensor/digest.h"
#include "worker/stage.h"

namespace ulpgate {
namespace {

// Ends an attempt early: the kernel was not run, or did not return properly.
struct Stopped {
  Verdict verdict;
  std::string message;
};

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
  Attempter(Worker& worker, const Job& job, const Problem& problem, const AttemptOptions& options)
      : worker_(worker),
        job_(job),
        problem_(problem),
        options_(options),
        stage_(problem, worker),
        result_{blank_record(job, problem)} {}

  Attempt run() {
    try {
      note_choices(ask(
          [&] { return worker_.prepare(stage_.wire(job_.options(), options_.scratch_limit)); }));
      fill_inputs(job_.instance, problem_, stage_.inputs());
      stage_.place_inputs();
      record().input_digest = digest(stage_.inputs());
      if (options_.keep_tensors) result_.inputs = copy_of(stage_.inputs());
      const bool memory_is_sound = first_call();
      if (options_.keep_tensors) result_.outputs = copy_of(stage_.outputs());
      record().golden = job_.instance.source->golden ? copy_of(stage_.outputs()) : Tensors();
      if (!is_wrong(record().verdict) && (!result_.reused || job_.instance.source->deterministic))
        repeat();
      if (memory_is_sound && !result_.reused && record().verdict != Verdict::flaky) probe();
    } catch (const Stopped& stopped) {
      record().verdict = stopped.verdict;
      result_.message = {stopped.message};
    }
    if (record().nondeterministic && !is_wrong(record().verdict)) {
      result_.message.emplace_back("nondeterministic: the bits vary between calls, within budget");
    }
    return std::move(result_);
  }

 private:
  Record& record() { return result_.record; }

  Computation computation() {
    return {problem_, stage_.inputs(), stage_.outputs(), record().arithmetic};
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
    stage_.arm();
    const Reply reply = ask([&] { return worker_.execute(); });
    note_choices(reply);
    MemoryReport report = stage_.inspect();
    append(report.faults, reply.all("memory_fault"));
    return report;
  }

  // Misused memory fails a result whatever its values, which are judged only to say more.
  Finding examine(const MemoryReport& memory) {
    Finding finding;
    if (memory.inputs_intact && find_op(problem_.op) != nullptr) {
      finding = judge(computation(), job_.instance.settings->tolerance, options_.explain);
    }
    if (!memory.faults.empty()) {
      if (finding.verdict != Verdict::fail) finding.diagnosis.clear();
      finding.verdict = Verdict::fail;
      finding.diagnosis.insert(finding.diagnosis.begin(), memory.faults.begin(),
                               memory.faults.end());
    }
    return finding;
  }

  bool first_call() {
    const MemoryReport memory = call();
    record().output_digest = digest(stage_.outputs());
    result_.reused = memory.faults.empty() && !options_.rejudge && job_.stored != nullptr &&
                     vouches_for(job_.stored->record, record());
    if (result_.reused) {
      const std::string implementation = record().implementation;
      record() = job_.stored->record;
      record().implementation = implementation;
      return true;
    }
    result_.take(examine(memory), stage_.outputs());
    return memory.faults.empty();
  }

  void repeat() {
    Finding second;
    try {
      const MemoryReport memory = call();
      if (memory.faults.empty() && digest(stage_.outputs()) == record().output_digest) return;
      second = examine(memory);
    } catch (const Stopped& stopped) {
      if (stopped.verdict == Verdict::skip) throw;
      second = {.verdict = stopped.verdict, .diagnosis = {stopped.message}};
    }
    record().nondeterministic = true;
    if (is_wrong(second.verdict)) {
      record().verdict = Verdict::flaky;
      result_.message = {"the first call passed, and a second on the same input did not"};
      append(result_.message, second.diagnosis);
      result_.picture = std::move(second.picture);
    } else if (job_.instance.source->deterministic) {
      record().verdict = Verdict::fail;
      result_.message = {R"(two calls gave other bits, and the case says "deterministic": true)"};
    }
  }

  void probe() {
    const std::optional<Fill> fill = probe_fill(problem_, record().arithmetic);
    if (!fill) return;
    for (const auto& [name, input] : stage_.inputs())
      fill_tensor(input, *fill, job_.instance.seed, name);
    stage_.place_inputs();
    const MemoryReport memory = call();
    Finding finding = memory.faults.empty()
                          ? judge_probe(computation(), options_.explain)
                          : Finding{.verdict = Verdict::fail, .diagnosis = memory.faults};
    record().probe = name_of(finding.verdict);
    Words& message = result_.message;
    if (finding.verdict == Verdict::inconclusive) {
      message.emplace_back("the exact probe proves nothing here: its answer is mostly zeros");
    } else if (record().verdict == Verdict::fail && !message.empty()) {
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
  const Job& job_;
  const Problem& problem_;
  AttemptOptions options_;
  Stage stage_;
  Attempt result_;
};

}  // namespace

void Attempt::take(Finding finding, const Tensors& judged_outputs) {
  record.verdict = finding.verdict;
  record.samples = sample_values(judged_outputs);
  if (finding.error) record.error = for_record(*finding.error);
  message = std::move(finding.diagnosis);
  picture = std::move(finding.picture);
}

Record blank_record(const Job& job, const Problem& problem) {
  const Resolved& settings = *job.instance.settings;
  return {.arithmetic = settings.arithmetic,
          .tolerance = describe(settings.tolerance),
          .problem_digest = problem_digest(job.instance, problem, job.options())};
}

Attempt attempt(Worker& worker, const Job& job, const Problem& problem,
                const AttemptOptions& options) {
  try {
    return Attempter(worker, job, problem, options).run();
  } catch (const std::bad_alloc&) {
    return {blank_record(job, problem), {"out of memory"}};
  }
}

}  // namespace ulpgate
