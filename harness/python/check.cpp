#include <mutex>

#include "baseline/store.h"
#include "cases/read_case.h"
#include "conclude/conclude.h"
#include "python/requests.h"
#include "report/findings.h"
#include "report/terminal.h"
#include "results/file.h"
#include "schedule/check_files.h"
#include "support/interrupt.h"
#include "worker/child/machine.h"

namespace ulpgate::python {
namespace {

// Python knows the GPU, the threads and the libraries.
Platform platform_with(const JsonNode& known) {
  // CPUID is slow in a virtual machine.
  static const Reply machine = [] {
    Reply facts;
    report_machine(facts);
    return facts;
  }();
  Platform platform = {"", "python", "", "default", read_fingerprint(known)};
  platform.fingerprint.hardware.insert(machine.facts.begin(), machine.facts.end());
  platform.name = platform_name(platform.backend, platform.fingerprint);
  return platform;
}

// A process may hold several pytest runs, and each reads the files anew.
std::vector<BaselineLine> stored_lines(const JsonNode& run, const Case& source,
                                       const std::string& id, const Platform& platform) {
  static std::mutex mutex;
  static std::string last_run;
  static BaselineReader reader;
  const std::scoped_lock lock(mutex);
  if (const std::string token = run.at("token").text(); std::exchange(last_run, token) != token)
    reader = {};
  return reader.open(Path(run.at("baselines").text()) / platform.name / source.baseline_file)
      .history_of(id, platform.fingerprint);
}

// As the terminal shows it, but under the name that Python knows.
std::string shown(Result result, const Results& run) {
  std::string text;
  Console console(text);
  TerminalReport report(console, {.verbose = true});
  report.start(run, run.platforms, 1);
  result.id = result.case_name;
  report.show(result);
  text.pop_back();
  return text;
}

}  // namespace

Policy policy_in(const JsonNode& run) {
  Policy policy = {.fail_on = read_words(run, "fail_on")};
  Words gates = gate_names;
  // Tests have no rules, and a line is not missing where its test was left out.
  std::erase_if(gates,
                [](const std::string& gate) { return gate == "missing" || gate == "xpass"; });
  for (const std::string& gate : policy.fail_on) {
    if (!contains(gates, gate)) throw InputError(unknown_word("state", gate, gates));
  }
  return policy;
}

Answer check(const JsonNode& request, std::byte* const* data) {
  Case source = read_case(request.at("case"), "");
  const std::optional<JsonNode> test = request.find("test");
  if (test) {
    source.file = test->at("file").text();
    source.line = static_cast<int>(test->at("line").integer());
    source.baseline_file = test->at("baseline_file").text();
  }
  Target target;
  target.platform = platform_with(request.at("fingerprint"));
  target.key = target.platform.name;
  const Instance instance = instances_on(source, target.platform).front();
  const Problem problem = problem_of(instance);
  const auto take = [&](const auto& given, const Operands& operands) {
    Tensors tensors;
    for (const auto& [name, spec] : given)
      tensors.emplace(name, Tensor(operands.at(name).dtype, operands.at(name).shape, *data++));
    return tensors;
  };
  const Tensors inputs = take(source.inputs, problem.inputs);
  const Tensors outputs = take(source.outputs, problem.outputs);
  require_valid_inputs(instance, problem, inputs);

  // No seed gave these inputs.
  const std::string id = name_and_type_in(instance.id());
  const std::vector<BaselineLine> stored =
      test ? stored_lines(*test, source, id, target.platform) : std::vector<BaselineLine>();
  const Job job = {&target, instance, stored};
  const Deadline start = in_seconds(0);
  Attempt attempt = judge_given(job, problem, inputs, outputs);
  attempt.seconds = (in_seconds(0) - start).count();
  Result result = publish(conclude(job, attempt), job, attempt, {put_into_words});
  result.id = id;

  Results run;
  static_cast<Policy&>(run) = test ? policy_in(*test) : Policy{.compared = false};
  run.platforms[target.key] = target.platform;
  const bool accepted =
      test && result.verdict == Verdict::regressed && test->at("accept_regressions").flag();
  const bool passed = result.judged == Verdict::pass && (accepted || !fails_run(result, run));
  if (test && !passed) result.repro = test->at("repro").text();
  const ErrorStats error = result.record.error.value_or(ErrorStats());
  Answer answer = {{"passed", passed},
                   {"verdict", name_of(result.verdict)},
                   {"message", shown(result, run)},
                   {"rms", json_real(error.rms)},
                   {"largest", json_real(error.max)},
                   {"unlimited", result.record.unlimited}};
  if (!test) return answer;
  if (result.verdict == Verdict::inconclusive && !run.fails_on("inconclusive"))
    run.fail_on.emplace_back("inconclusive");
  run.results.push_back(std::move(result));
  answer["results"] = render_results(run);
  return answer;
}

}  // namespace ulpgate::python
