#include "bundle/evidence.h"

#include <algorithm>

#include "cases/write_case.h"
#include "results/file.h"
#include "support/interrupt.h"
#include "tensor/digest.h"
#include "tensor/npy.h"
#include "worker/kernel_buffers.h"

namespace ulpgate {
namespace {

constexpr int64_t most_embedded_values = 4096;

std::string repro_line(const Result& result, const Job& job, const EvidenceOptions& options) {
  const Case& source = *job.instance.source;
  Words words = {options.program, "repro"};
  // A fault that was planted from outside the case is part of the failure.
  if (const char* fault = std::getenv("ULPGATE_FAULT"))
    words.insert(words.begin(), {"env", std::string("ULPGATE_FAULT=") + fault});
  if (source.file.empty()) {
    words.push_back(result.source);
  } else if (result.pooled) {
    words.back() = "run";
    words.insert(words.end(),
                 {path_argument(source.file), "--filter", name_and_type_in(result.id) + ":*"});
  } else {
    words.insert(words.end(), {result.id, "--cases", path_argument(source.file)});
  }
  words.insert(words.end(), {"--backend", job.target->argument});
  Variant variant = job.target->launch.variant;
  // The ISA that was best here need not be where the line is pasted.
  const Fingerprint& fingerprint = job.target->platform.fingerprint;
  if (variant.label.empty() && fingerprint.get("isa") != "generic" &&
      fingerprint.get("device") == "cpu")
    variant.isa = fingerprint.get("isa");
  std::ranges::copy(variant.flags(), std::back_inserter(words));
  if (result.judged == Verdict::flaky) {
    words.insert(words.end(), {"--repeats", std::to_string(result.effort.calls), "--workers",
                               std::to_string(result.effort.workers)});
  }
  for (const std::string& id : result.ran_before) {
    if (!source.file.empty()) words.insert(words.end(), {"--after", id});
  }
  std::ranges::copy(options.repro_flags, std::back_inserter(words));
  return shell_line(words);
}

// Readable, and unique by its hash.
std::string file_name(const std::string& text) {
  std::string name = text.substr(0, 100);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
  return name == text ? name
                      : name.substr(std::min(name.find_first_not_of('-'), name.size())) + "_" +
                            digest(text).substr(0, 8);
}

void write_bundle(Result& result, const Job& job, const Attempt& attempt, const Path& artifacts) {
  const Path folder = artifacts / file_name(result.id + " " + result.platform);
  const auto save = [&](const std::string& kind, const std::string& name, const Tensor& tensor) {
    std::string file = kind + "/" + file_name(name) + ".npy";
    write_file(folder / file, to_npy(tensor));
    return file;
  };
  TensorFiles files;
  for (const auto& [name, input] : attempt.inputs) save("inputs", name, input);
  for (const auto& [name, output] : attempt.outputs)
    files.outputs[name] = save("outputs", name, output);
  for (const auto& [name, input] : attempt.other_inputs) save("second/inputs", name, input);
  for (const auto& [name, output] : attempt.other_outputs) save("second/outputs", name, output);
  // These cannot be drawn again, so they go in at any size.
  const Problem problem = problem_of(job.instance);
  for (const auto& [name, spec] : job.instance.source->inputs) {
    if (!spec.data) continue;
    const Tensor given(problem.inputs.at(name).dtype, spec.data->shape());
    fill_inputs(job.instance, problem, {{name, given}});
    files.inputs[name] = save("given", name, given);
  }
  write_file(folder / "case.json", render_case_file(job.instance, files));
  Results one;
  one.platforms[result.platform] = job.target->platform;
  one.results.push_back(result);
  write_file(folder / "result.json", render_results(one));
  result.bundle = folder;
}

}  // namespace

bool wants_tensors(const Job& job, const std::optional<EvidenceOptions>& options) {
  return options && !options->artifacts.empty() &&
         memory_needed(problem_of(job.instance)) <= max_bundled_bytes;
}

void add_evidence(Result& result, const Job& job, const Attempt& attempt,
                  const EvidenceOptions& options) {
  const Case& source = *job.instance.source;
  int64_t values = 0;
  for (const auto& [name, spec] : source.inputs) values += spec.data ? spec.data->count() : 0;
  if (values <= most_embedded_values || source.file.empty())
    result.source = render_case(job.instance);
  result.repro = repro_line(result, job, options);
  if (options.artifacts.empty() || result.verdict == Verdict::xfail) return;
  try {
    write_bundle(result, job, attempt, options.artifacts);
  } catch (const Interrupted&) {
    return;
  } catch (const std::exception& error) {
    result.bundle_error = error.what();
  }
}

}  // namespace ulpgate
