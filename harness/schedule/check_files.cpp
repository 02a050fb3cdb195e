#include "schedule/check_files.h"

#include "call/step_run.h"
#include "conclude/conclude.h"
#include "ops/context.h"
#include "ops/op.h"
#include "support/error.h"
#include "tensor/digest.h"
#include "tensor/npy.h"

namespace ulpgate {
namespace {

// Only those with a file: a program need not compute every gradient.
Tensors given_outputs(const Instance& instance, const Problem& problem) {
  const Case& source = *instance.source;
  const auto refuse = [&](const std::string& cause) {
    reject("{}:{}: {}: {}", printable(source.file.string()), source.line, in_quotes(source.name),
           cause);
  };
  if (op_of(source) == nullptr)
    refuse("only a case of one built-in op, or with a formula, can be checked");
  Tensors outputs;
  for (const auto& [name, spec] : source.outputs) {
    if (!spec.data) continue;
    const DType stored = spec.data->dtype();
    const DType dtype = problem.outputs.at(name).dtype;
    // A kernel of this type cannot have written a float type that is no wider.
    if (stored != dtype && !is_integer(stored) && info_of(stored).bits <= info_of(dtype).bits &&
        !is_integer(dtype)) {
      refuse(fmt::format(R"({} holds {}, and {} type is {}; set "{}")", name, name_of(stored),
                         spec.dtype ? "its" : "the case's", name_of(dtype),
                         spec.dtype ? "dtype" : "dtypes"));
    }
    outputs.emplace(name, convert_exactly(*spec.data, dtype));
  }
  if (outputs.empty())
    refuse(R"(there is nothing to check; add "outputs": {"y": {"file": "y.npy"}})");
  return outputs;
}

Attempt examine(const Job& job) {
  const Problem problem = problem_of(job.instance);
  const Resolved& settings = *job.instance.settings;
  const Tensors outputs = given_outputs(job.instance, problem);
  if (!settings.skip_reason)
    return judge_given(job, problem, make_inputs(job.instance, problem), outputs);
  Attempt attempt = blank_attempt(job, problem);
  attempt.findings.add(call_failure({CallFailure::Kind::skipped_by_rule, *settings.skip_reason}));
  return attempt;
}

}  // namespace

Attempt judge_given(const Job& job, const Problem& problem, const Tensors& inputs,
                    const Tensors& outputs) {
  const Resolved& settings = *job.instance.settings;
  Attempt attempt = blank_attempt(job, problem);
  attempt.record.input_digest = digest(inputs);
  attempt.record.output_digest = digest(outputs);
  attempt.record.samples = sample_values(outputs);
  judge(context_for(problem, inputs, settings.arithmetic), outputs, settings.tolerance, {},
        [&](Finding finding) { attempt.findings.add(std::move(finding)); });
  note_errors({attempt.findings.begin(), attempt.findings.end()}, attempt.record);
  if (outputs.size() == 1) attempt.record.errors.clear();
  return attempt;
}

Results check_files(const std::vector<Case>& cases, const Words& filters,
                    const Publishing& publishing) {
  Target files;
  files.key = "files";
  files.platform = {"files", "files", "", "default", {}};
  Results results;
  results.platforms[files.key] = files.platform;
  for (const Case& source : cases) {
    for (const Instance& instance : instances_on(source, files.platform)) {
      if (!passes_filters(filters, instance.id(), source.name)) continue;
      const Job job = {&files, instance};
      const Attempt done = examine(job);
      results.results.push_back(publish(conclude(job, done), job, done, publishing));
    }
  }
  if (results.results.empty()) reject("nothing to check: no case was selected");
  return results;
}

}  // namespace ulpgate
