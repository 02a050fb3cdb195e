#include "report/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "architecture/architectures.h"
#include "report/baselines.h"

namespace ulpgate {
namespace {

std::string arm_hint_for(const std::string& key, const Platform& recorded, const Platform& here) {
  const std::string flag = "--cpu " + printable(shell_word(model_like(recorded)));
  if (key == "arch") return fmt::format("; {} emulates it", flag);
  if (key == "emulated" && !here.emulated_cpu.empty())
    return fmt::format("; --cpu {} stands in for the real CPU", here.emulated_cpu);
  if (key == "isa" && own_architecture().name == "aarch64" && here.emulated_cpu.empty())
    return fmt::format("; {} emulates it", flag);
  return "";
}

std::string hint_for(const std::string& key, const Platform& recorded, const Platform& here) {
  // A GPU's results do not depend on its host.
  if (recorded.fingerprint.get("device") == "gpu") return "";
  if (recorded.fingerprint.get("arch") == "aarch64") return arm_hint_for(key, recorded, here);
  if (here.fingerprint.get("arch") != "x86_64") return "";
  if (key == "oneDNN")
    return "; --backend \"$(scripts/onednn-plugin " + shell_word(recorded.version) +
           ")\" restores it";
  if (key == "caches")
    return "; --cpu MODEL emulates other sizes (EPYC-Rome has 512K of L2, Haswell 2048K)";
  if (key == "isa")
    return "; a variant whose launcher is Intel's SDE can emulate an ISA that this CPU lacks";
  return "";
}

Words not_restored(const Replay& replay) {
  Words notes;
  if (const auto& recorded = replay.recorded_platform) {
    const Platform& here = replay.target.platform;
    if (!recorded->named_variant.empty() && here.named_variant.empty()) {
      notes.push_back(
          fmt::format("the variant {} is not in this project's ulpgate.json or was not chosen, so "
                      "its environment and launcher are missing",
                      in_quotes(recorded->named_variant)));
    }
    for (const Difference& difference : differences(recorded->fingerprint, here.fingerprint))
      notes.push_back(describe(difference) + hint_for(difference.key, *recorded, here));
    if (const std::string& why = replay.why_not_its_architecture; !why.empty())
      notes.push_back("emulation is not available: " + join(split(why, '\n'), "; "));
  }
  if (const int64_t lost = replay.predecessors_not_found; lost > 0) {
    notes.push_back(fmt::format(
        "{} of the {} that ran before it are not among these cases; --cases says where they are",
        lost, counted(lost + std::ssize(replay.before), "instance")));
  }
  return notes;
}

}  // namespace

Words compare_with_record(const Replay& replay, const Result& result) {
  Words lines;
  for (const std::string& note : not_restored(replay)) lines.push_back("not restored  " + note);
  if (const auto& recorded = replay.recorded_platform;
      recorded && !recorded->plugin_hash.empty() &&
      recorded->plugin_hash != replay.target.platform.plugin_hash) {
    lines.push_back(
        "the plugin is another build than the recorded one" +
        (recorded->commit.empty() ? "" : ", of commit " + recorded->commit.substr(0, 12)));
  }
  const auto stored = std::ranges::find_if(replay.stored, [&](const BaselineLine& line) {
    return line.record.problem_digest == result.record.problem_digest;
  });
  const Record* before = replay.recorded                 ? &replay.recorded->record
                         : stored != replay.stored.end() ? &stored->record
                                                         : nullptr;
  if (before == nullptr || before->input_digest.empty() || result.record.input_digest.empty())
    return lines;
  const std::string whose = replay.recorded ? "the recorded ones" : "the baseline's";
  lines.push_back(before->input_digest == result.record.input_digest
                      ? "the inputs are the same bits as " + whose
                      : "the inputs DIFFER from " + whose + ": the case has changed");
  if (!replay.recorded) return lines;
  const bool same =
      !before->output_digest.empty() && before->output_digest == result.record.output_digest;
  lines.push_back(!fails_run(*replay.recorded, {})
                      ? (same ? "it gave the same bits" : "it gave other bits")
                  : !fails_run(result, {})        ? "it did not fail here"
                  : same                          ? "it failed again, with the same wrong bits"
                  : before->output_digest.empty() ? "it failed again"
                                                  : "it failed again, with other wrong bits");
  return lines;
}

}  // namespace ulpgate
