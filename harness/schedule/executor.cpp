#include "schedule/executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "call/steps.h"
#include "ops/op.h"
#include "support/interrupt.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {
namespace {

constexpr size_t jobs_remembered = 32;
constexpr size_t most_worker_sets = 8;
// An idle worker keeps its last job's pages, which the memory gate does not count.
constexpr int64_t largest_kept_share = 64;

double in_gib(int64_t bytes) { return static_cast<double>(bytes) / (1 << 30); }

Worker& opened(Worker& worker) {
  if (worker.handshake().status != 0) throw WorkerLost(worker.handshake().fact("message"), false);
  return worker;
}

// The first element of the smaller tensors that the larger ones do not repeat. Only outputs that
// grow with the batch have rows.
std::optional<std::string> first_difference(const Tensors& smaller, const Tensors& larger) {
  std::optional<std::string> found;
  for (const auto& [name, small] : smaller) {
    const Tensor& large = larger.at(name);
    if (small.shape() == large.shape()) continue;
    found = "";
    const Indices places =
        offsets(index_range(0, small.count()), small.shape(), dense_strides(large.shape()));
    for (int64_t i = 0; i < small.count(); ++i) {
      if (std::bit_cast<uint64_t>(small.at(i)) == std::bit_cast<uint64_t>(large.at(places[i])))
        continue;
      return fmt::format("{}{} is {} and {}", name, format_list(coordinates(i, small.shape())),
                         format_value(small.dtype(), small.at(i)),
                         format_value(small.dtype(), large.at(places[i])));
    }
  }
  return found;
}

}  // namespace

Attempt Executor::attempt_in_workers(const Job& job, const Problem& problem,
                                     const AttemptOptions& options) {
  if (!workers_.contains(job.target) && workers_.size() == most_worker_sets)
    workers_.erase(workers_.begin());
  WorkerSet& workers = workers_[job.target];
  const std::optional<Graph>& graph = job.instance.source->graph;
  try {
    if (!workers.main) opened(workers.main.emplace(job.target->launch));
    if (!graph) return ulpgate::attempt(*workers.main, job, problem, options);
    const auto fallback = [&]() -> Worker& {
      if (!workers.fallbacks.contains(graph->fallback))
        workers.fallbacks.try_emplace(graph->fallback, job.target->launch_of(graph->fallback));
      return opened(workers.fallbacks.at(graph->fallback));
    };
    return attempt_steps(*workers.main, fallback, job, problem, options);
  } catch (const WorkerLost& lost) {
    Attempt failed = {blank_record(job, problem), {fmt::format("no new worker: {}", lost.what())}};
    failed.record.verdict = Verdict::crash;
    failed.symptom = Symptom::error;
    return failed;
  }
}

Attempt Executor::attempt(const Job& job, AttemptOptions options) {
  throw_if_interrupted();
  const Problem problem = problem_of(job.instance);
  if (const auto& reason = job.instance.settings->skip_reason)
    return {blank_record(job, problem), {*reason}};
  const int64_t needed = memory_needed(problem);
  if (needed > memory_.total()) {
    return {
        blank_record(job, problem),
        {fmt::format("too large for this machine's memory: it needs {:.1f} GiB", in_gib(needed))}};
  }
  // Libraries often copy every tensor to a layout of their own.
  const MemoryGate::Ticket ticket(memory_, 2 * needed);
  options.scratch_limit = memory_.total() - needed;
  Attempt done = attempt_in_workers(job, problem, options);
  std::deque<Job>& recent = workers_[job.target].recent;
  const bool damaged = is_wrong(done.record.verdict) && done.record.verdict != Verdict::unstable;
  if (damaged) history_.assign(recent.begin(), recent.end());
  if (done.record.verdict != Verdict::skip) recent.push_back(job);
  if (recent.size() > jobs_remembered) recent.pop_front();
  if (damaged || needed > memory_.total() / largest_kept_share) workers_.erase(job.target);
  return done;
}

Attempt Executor::attempt_afresh(const Job& job, const AttemptOptions& options,
                                 const std::vector<Job>& before) {
  workers_.erase(job.target);
  for (const Job& earlier : before) attempt(earlier, {.explain = Explain::no});
  Attempt done = attempt(job, options);
  if (done.record.verdict == Verdict::pass && job.instance.source->batch_invariant)
    require_batch_invariance(job, done);
  // The caller's case or target may not outlive this call.
  workers_.erase(job.target);
  return done;
}

Attempt Executor::confirmed_attempt(const Job& job, const AttemptOptions& options,
                                    Words& ran_before) {
  Attempt first = attempt(job, options);
  const Verdict verdict = first.record.verdict;
  if (verdict == Verdict::pass && job.instance.source->batch_invariant)
    require_batch_invariance(job, first);
  if (!is_wrong(verdict) || verdict == Verdict::flaky || verdict == Verdict::unstable) return first;
  Words ids;
  for (const Job& earlier : history_) ids.push_back(earlier.instance.id());
  const Verdict again =
      attempt(job,
              {.rejudge = options.rejudge, .explain = Explain::no, .sampling = options.sampling})
          .record.verdict;
  // In the fresh worker, a flaky verdict means that its first call passed.
  if (again == Verdict::flaky || (!is_wrong(again) && again != Verdict::skip)) {
    first.record.verdict = Verdict::flaky;
    first.message.insert(first.message.begin(),
                         fmt::format("it failed{}, and passed in a fresh worker",
                                     ids.empty() ? "" : " after " + ids.back()));
    ran_before = std::move(ids);
  }
  return first;
}

std::optional<std::string> Executor::batch_difference(const Job& job, int64_t other_batch) {
  std::vector<Tensors> outputs;
  std::vector<Tensors> inputs;
  std::vector<Problem> problems;
  const auto [small, large] = std::minmax(*job.instance.batch, other_batch);
  for (const int64_t batch : {small, large}) {
    Job sized = {job.target, job.instance, nullptr};
    sized.instance.batch = batch;
    try {
      problems.push_back(problem_of(sized.instance));
    } catch (const InputError&) {
      return std::nullopt;
    }
    Attempt done =
        attempt(sized, {.keep_tensors = true, .repeats = 0, .probe = false, .judge = false});
    if (done.record.verdict != Verdict::pass) return std::nullopt;
    outputs.push_back(std::move(done.outputs));
    inputs.push_back(std::move(done.inputs));
  }
  std::optional<std::string> difference = first_difference(outputs[0], outputs[1]);
  if (!difference || difference->empty()) return difference;
  // Batch normalisation's rows, for one, depend on each other.
  const auto ideal = [&](size_t i) {
    return reference_outputs({problems[i], inputs[i], {problems[i].dtype}}, DType::f64);
  };
  if (find_op(problems[0].op) != nullptr && first_difference(ideal(0), ideal(1)) != "")
    return std::nullopt;
  return fmt::format("{} at batch sizes {} and {}", *difference, small, large);
}

void Executor::require_batch_invariance(const Job& job, Attempt& done) {
  const std::string difference =
      batch_difference(job, job.instance.batch == 1 ? 2 : 1).value_or("");
  if (difference.empty()) return;
  done.record.verdict = Verdict::fail;
  done.symptom = Symptom::varying_bits;
  done.message = {
      R"(a row's bits depend on the batch size, and the case says "batch_invariant": true)",
      difference};
}

void on_executors(int64_t count, const std::function<void(Executor&)>& work,
                  const std::function<void()>& stop) {
  MemoryGate memory(usable_memory());
  std::vector<std::future<void>> executors(count);
  for (std::future<void>& running : executors) {
    running = std::async(std::launch::async, [&] {
      Executor executor(memory);
      try {
        work(executor);
      } catch (const Interrupted&) {
        return;
      } catch (...) {
        stop();
        throw;
      }
    });
  }
  for (std::future<void>& running : executors) running.get();
}

}  // namespace ulpgate
