#include "explore/replay.h"

#include <algorithm>

#include "architecture/architectures.h"
#include "baseline/leftovers.h"
#include "baseline/store.h"
#include "cases/read_case.h"
#include "results/file.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;
using SuitePointer = std::shared_ptr<const Suite>;

SuitePointer suite_of(const std::string& json, const std::string& origin) {
  Case source = read_case(JsonNode::parse(json, origin), "");
  source.baseline_file = "generated.json";
  return std::make_shared<Suite>(Suite{{source}, {}});
}

SuitePointer suite_in(const std::vector<Path>& paths) {
  return std::make_shared<Suite>(load_suite(paths));
}

std::optional<Instance> look_up(const std::string& id, const Suite& suite,
                                const Platform& platform) {
  for (const Case& source : suite.cases) {
    if (auto instance = instance_named(id, source, platform)) return instance;
  }
  return std::nullopt;
}

Instance require_instance(const std::string& id, const Suite& suite, const Platform& platform) {
  if (auto instance = look_up(id, suite, platform)) return *instance;
  Words ids;
  for (const Case& source : suite.cases) ids.push_back(instances_on(source, platform).front().id());
  if (ids.size() > 8)
    ids = {*std::ranges::max_element(
        ids, {}, [&](auto& other) { return std::ranges::mismatch(id, other).in1; })};
  reject("{} (--cases says where to look)", unknown_word("file or instance", id, ids));
}

void add_predecessors(Replay& replay, const Words& ids, const ReplayRequest& request) {
  if (ids.empty()) return;
  replay.project = suite_in(request.cases);
  for (const std::string& id : ids) {
    if (auto instance = look_up(id, *replay.project, replay.target.platform))
      replay.before.push_back(*instance);
  }
  replay.predecessors_not_found = std::ssize(ids) - std::ssize(replay.before);
}

std::vector<BaselineLine> history_of(const Replay& replay, const ReplayRequest& request) {
  const Path folder = request.baselines / replay.target.platform.name;
  BaselineReader reader;
  const auto open = [&](const std::string& file) -> const Baseline& {
    return reader.open(folder / file);
  };
  LinePlace place = {replay.instance.source->baseline_file, replay.instance.id()};
  if (!replay.suite->paths.empty() && !open(place.file).lines.contains(place.id)) {
    const Leftovers leftovers =
        find_leftovers(*replay.suite, request.targets.project.folder, folder, open);
    if (leftovers.renamed.contains(place)) place = leftovers.renamed.at(place);
  }
  return open(place.file).history_of(place.id, replay.target.platform.fingerprint);
}

std::vector<Replay> from_case(const ReplayRequest& request) {
  const bool written_out = request.source.starts_with('{');
  const SuitePointer suite =
      written_out ? suite_of(request.source, "the case") : suite_in(request.cases);
  std::vector<Replay> replays;
  for (const Target& target : find_targets(request.targets).usable) {
    Replay replay = {suite, target,
                     written_out ? instances_on(suite->cases.front(), target.platform).front()
                                 : require_instance(request.source, *suite, target.platform)};
    replay.stored = history_of(replay, request);
    add_predecessors(replay, request.after, request);
    replays.push_back(std::move(replay));
  }
  return replays;
}

struct Restored {
  Targets targets;
  std::string why_not_its_architecture = {};
};

// Gives up the emulated CPU, and then the ISA, if this machine lacks them. Another architecture is
// emulated even if it was real, and is given up last.
Restored restored_targets(const Platform& recorded, TargetRequest request) {
  if (request.backends.empty()) {
    if (!is_backend_name(recorded.backend))
      reject("{} is no back end's name; choose one with --backend", in_quotes(recorded.backend));
    request.backends = {recorded.backend};
    try {
      find_plugin(recorded.backend, request.project.plugins);
    } catch (const InputError&) {
      throw Unavailable(fmt::format(
          "it ran on the back end {}, which is not here; give its plugin with --backend",
          in_quotes(recorded.backend)));
    }
  }
  VariantRequest& variants = request.variants;
  const VariantRequest given = variants;
  const Fingerprint& fingerprint = recorded.fingerprint;
  if (given.names.empty() && request.project.variants.contains(recorded.named_variant))
    variants.names = {recorded.named_variant};
  if (given.threads.empty()) {
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): no number means one thread.
    variants.threads = {std::clamp(std::atoi(fingerprint.get("threads").c_str()), 1, max_threads)};
  }
  const bool is_foreign =
      fingerprint.get("device") == "cpu" && fingerprint.get("arch") != own_architecture().name;
  const std::string model = is_foreign ? model_like(recorded) : recorded.emulated_cpu;
  if (given.cpus.empty() && !model.empty()) variants.cpus = {model};
  if (given.gpus.empty() && fingerprint.get("emulated") == gpu_model_backend &&
      request.backends.size() == 1 && Path(request.backends.front()).stem() == gpu_model_backend)
    variants.gpus = {fingerprint.get("gpu")};
  if (given.isas.empty() && fingerprint.get("device") == "cpu" &&
      fingerprint.get("isa") != "generic")
    variants.isas = {fingerprint.get("isa")};
  std::array settings = {&VariantRequest::cpus, &VariantRequest::isas};
  if (is_foreign) std::ranges::reverse(settings);
  std::string why_not;
  for (const auto setting : settings) {
    try {
      return {find_targets(request)};
    } catch (const Unavailable& missing) {
      if (is_foreign && variants.cpus != given.cpus) why_not = missing.what();
      variants.*setting = given.*setting;
    }
  }
  return {find_targets(request), why_not};
}

SuitePointer suite_for(const Result& result, const Path& file, const ReplayRequest& request) {
  if (is_in_bundle(file)) return suite_in({file.parent_path() / "case.json"});
  if (!result.source.empty()) return suite_of(result.source, printable(file.string()));
  return suite_in(fs::is_regular_file(result.file) ? std::vector<Path>{result.file}
                                                   : request.cases);
}

void add_replays(std::vector<Replay>& replays, const Path& file, const ReplayRequest& request) {
  const Results results = read_results(file);
  for (const Result& result : results.results) {
    if (!passes_filters(request.filters, result.id, result.case_name) ||
        (request.filters.empty() && !is_in_bundle(file) && !fails_run(result, {}) &&
         failed_gate(result, results) != name_of(Change::worse)))
      continue;
    const SuitePointer suite = suite_for(result, file, request);
    const Platform& recorded = results.platforms.at(result.platform);
    const Restored restored = restored_targets(recorded, request.targets);
    for (const Target& target : restored.targets.usable) {
      Replay replay = {suite,   target, require_instance(result.id, *suite, target.platform),
                       {},      result, {},
                       recorded};
      replay.why_not_its_architecture = restored.why_not_its_architecture;
      // The line that it was held to holds here too, on any hardware.
      if (result.stored &&
          (result.change == Change::worse || !result.stored->record.golden.empty())) {
        BaselineLine& line = replay.stored.emplace_back(*result.stored);
        line.fingerprint = std::make_shared<Fingerprint>(recorded.fingerprint);
        line.is_own = result.gated || line.record.golden.empty();
      }
      add_predecessors(replay, request.after.empty() ? result.ran_before : request.after, request);
      replays.push_back(std::move(replay));
    }
  }
}

std::vector<Replay> from_results(const ReplayRequest& request) {
  std::vector<Replay> replays;
  for (const Path& file : results_files({request.source})) add_replays(replays, file, request);
  if (replays.empty())
    reject("{}: nothing to replay: it holds no failure{}", printable(request.source),
           request.filters.empty() ? "" : " that --filter matches");
  return replays;
}

}  // namespace

std::string model_like(const Platform& recorded) {
  if (!recorded.emulated_cpu.empty()) return recorded.emulated_cpu;
  const Fingerprint& fingerprint = recorded.fingerprint;
  const Architecture* architecture = find_architecture(fingerprint.get("arch"));
  if (architecture == nullptr || architecture->emulator.model_like == nullptr) return "";
  return architecture->emulator.model_like(fingerprint.get("cpu"), fingerprint.get("isa"));
}

std::vector<Replay> find_replays(const ReplayRequest& request) {
  std::error_code no_path;
  return fs::exists(request.source, no_path) ? from_results(request) : from_case(request);
}

}  // namespace ulpgate
