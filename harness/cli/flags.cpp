#include "cli/flags.h"

#include <algorithm>
#include <set>

#include "discovery/git.h"
#include "discovery/install.h"
#include "report/findings.h"
#include "support/error.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

const Flags all_flags = {
    {"PATH", "", "Case files, or folders of them (default: cases/)", &Arguments::paths},
    {"--backend", "NAME|PATH", "A back end; repeatable (default: every usable one)",
     &Arguments::backends},
    {"--filter", "GLOB", "Only instances whose id or case name matches; repeatable",
     &Arguments::filters},
    {"--threads", "N,...", "Thread counts to run with (default: 2)", &Arguments::threads},
    {"--isa", "NAME,...",
     "Instruction sets to run with, such as avx2 or sve256 (default: the best)", &Arguments::isas},
    {"--cpu", "MODEL,...",
     "CPUs for QEMU to emulate, such as Haswell or neoverse-n1; `native` is this one",
     &Arguments::cpus},
    {"--gpu", "NAME,...",
     "GPUs for gpu-model to emulate: v100, a100, ada, h100, b200, mi200, mi300", &Arguments::gpus},
    {"--variant", "NAME,...", "Named variants from ulpgate.json, or `default`",
     &Arguments::variants},
    {"--artifacts", "DIR", "Write a bundle there for each failure", &Arguments::artifacts},
    {"--cases", "PATH", "Where to look for an id (default: cases/); repeatable", &Arguments::cases},
    {"--device", "N", "The GPU to use, from 0", &Arguments::device},
    {"--shard", "I/N", "Only the I-th of N parts, from 1", &Arguments::shard},
    {"--jobs", "N", "Instances to run at once (default: one a core, or one on a GPU)",
     &Arguments::jobs},
    {"--timeout", "S", "Seconds that one call of a kernel may take (default: 120)",
     &Arguments::timeout},
    {"--baselines", "DIR", "The baselines (default: baselines/, beside cases/)",
     &Arguments::baselines},
    {"--platform", "NAME", "Use this name for the platform's baselines", &Arguments::platform},
    {"--rejudge", "", "Judge even the outputs that equal a stored pass", &Arguments::rejudge},
    {"--strict", "", "Also fail on inconclusive, xpass and any baseline state but same",
     &Arguments::strict},
    {"--fail-on", "STATE,...",
     "Also fail on new, stale, drift, worse, missing, inconclusive or xpass; `none` clears the "
     "default",
     &Arguments::fail_on},
    {"--bisect", "", "For `git bisect run`: exit with 125 if this commit cannot be tested",
     &Arguments::bisect},
    {"--verbose", "", "Show every result", &Arguments::verbose},
    {"--dry-run", "", "Show what would change, and write nothing", &Arguments::dry_run},
    {"--accept-regressions", "", "Record worse results too", &Arguments::accept_regressions},
    {"--reason", "TEXT", "Why they are accepted; their lines keep it", &Arguments::reason},
};

Shard parse_shard(const std::string& text) {
  if (text.empty()) return {};
  const Words parts = split(text, '/');
  if (parts.size() != 2) reject("--shard: expected I/N, such as 1/4, found {}", in_quotes(text));
  const auto count = parse_number<int64_t>("--shard", parts[1], 1, max_instances);
  return {parse_number<int64_t>("--shard", parts[0], 1, count), count};
}

// Messages and repro lines read better with short paths.
Path near_path(const Path& path) {
  const Path relative = path.lexically_relative(fs::current_path());
  return relative.string().starts_with("../..") ? path : relative;
}

}  // namespace

Flags shared_flags(const Words& names) {
  Flags flags;
  for (const std::string& name : names)
    flags.push_back(*std::ranges::find(all_flags, name, &Flag::name));
  return flags;
}

Flags target_flags() {
  return shared_flags(
      {"--backend", "--threads", "--isa", "--cpu", "--gpu", "--variant", "--device", "--timeout"});
}

Flags running_flags() {
  return shared_flags({"PATH", "--filter"}) + target_flags() +
         shared_flags({"--shard", "--jobs", "--baselines", "--platform", "--rejudge", "--artifacts",
                       "--verbose"}) +
         report_flags();
}

Flags operator+(Flags flags, const Flags& more) {
  flags.insert(flags.end(), more.begin(), more.end());
  return flags;
}

Path project_folder(const std::vector<Path>& paths) {
  for (const Path& path : paths) {
    if (const auto cases = enclosing_cases_folder(path)) return cases->parent_path();
  }
  for (Path folder = fs::current_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (fs::is_directory(folder / "cases") || fs::is_directory(folder / "baselines") ||
        fs::exists(folder / "ulpgate.json"))
      return folder;
  }
  return fs::current_path();
}

std::vector<Path> case_paths(const Arguments& arguments) {
  if (!arguments.paths.empty()) return {arguments.paths.begin(), arguments.paths.end()};
  const Path cases = project_folder({}) / "cases";
  return {near_path(fs::is_directory(cases) ? cases
                                            : fs::weakly_canonical(shipped_project() / "cases"))};
}

Path baselines_folder(const Arguments& arguments, const std::vector<Path>& case_paths) {
  if (!arguments.baselines.empty()) return arguments.baselines;
  return near_path(project_folder(case_paths) / "baselines");
}

TargetRequest target_request(const Arguments& arguments) {
  TargetRequest request = {arguments.backends,
                           {comma_list(arguments.variants),
                            {},
                            comma_list(arguments.isas),
                            comma_list(arguments.cpus),
                            comma_list(arguments.gpus)},
                           arguments.platform};
  request.project = arguments.project;
  if (!arguments.json.empty() || !arguments.artifacts.empty())
    request.commit = commit_of(arguments.project.folder);
  for (const std::string& count : comma_list(arguments.threads)) {
    request.variants.threads.push_back(parse_number("--threads", count, 1, max_threads));
  }
  if (!arguments.timeout.empty()) {
    request.timeout_seconds = parse_number("--timeout", arguments.timeout, 0.001, 1e6);
  }
  if (!arguments.device.empty())
    request.device = parse_number("--device", arguments.device, 0, 1023);
  return request;
}

Selection selection(const Arguments& arguments) {
  const std::vector<Path> paths = case_paths(arguments);
  return {paths,
          arguments.filters,
          parse_shard(arguments.shard),
          target_request(arguments),
          baselines_folder(arguments, paths),
          project_folder(paths)};
}

Policy policy_of(const Arguments& arguments) {
  std::set<std::string> gates;
  for (const std::string& gate : comma_list(arguments.fail_on)) {
    if (gate == "none") {
      gates.clear();
    } else if (contains(gate_names, gate)) {
      gates.insert(gate);
    } else {
      reject("--fail-on: {}", unknown_word("state", gate, gate_names));
    }
  }
  return {arguments.strict, true, {gates.begin(), gates.end()}};
}

RunOptions run_options(const Arguments& arguments) {
  RunOptions options = {
      .jobs = arguments.jobs.empty() ? core_count()
                                     : parse_number("--jobs", arguments.jobs, 1, max_threads),
      .rejudge = arguments.rejudge,
      .publishing = {.describe = put_into_words,
                     .policy = policy_of(arguments),
                     .evidence = EvidenceOptions{arguments.program, {}, arguments.artifacts}}};
  if (!arguments.jobs.empty()) options.jobs_on_gpu = options.jobs;
  if (!arguments.artifacts.empty()) require_writable(Path(arguments.artifacts) / "result.json");
  Words& flags = options.publishing.evidence->repro_flags;
  const auto repeat = [&](const char* flag, const std::string& value) {
    if (!value.empty()) flags.insert(flags.end(), {flag, value});
  };
  repeat("--device", arguments.device);
  repeat("--timeout", arguments.timeout);
  repeat("--baselines", arguments.baselines);
  repeat("--platform", arguments.platform);
  // One instance cannot be missing.
  Words gates = options.publishing.policy.fail_on;
  std::erase(gates, "missing");
  repeat("--fail-on", join(gates, ","));
  if (arguments.strict) flags.emplace_back("--strict");
  return options;
}

Words comma_list(std::string text) {
  std::erase(text, ' ');
  return text.empty() ? Words() : split(text, ',');
}

void apply_project_file(Arguments& arguments, const Flags& flags) {
  // A bundle is data, so a project file beside it is not looked for.
  const bool takes_cases = std::ranges::count(flags, "PATH", &Flag::name) > 0;
  const bool replays = std::ranges::count(flags, "SOURCE", &Flag::name) > 0;
  const bool merges = std::ranges::count(flags, "RESULTS", &Flag::name) > 0;
  const Words& paths = takes_cases ? arguments.paths : arguments.cases;
  const Path folder = near_path(project_folder({paths.begin(), paths.end()}));
  arguments.project = read_project_file(folder);
  const std::optional<JsonNode>& defaults = arguments.project.defaults;
  if (!defaults) return;
  defaults->allow_keys({"backend", "threads", "isa", "cpu", "gpu", "variant", "device", "jobs",
                        "timeout", "baselines", "strict", "fail-on", "fail_on"},
                       "default");
  const bool asks_for_gpus = !arguments.gpus.empty();
  for (const Flag& flag : flags) {
    auto node = flag.name.starts_with("--") ? defaults->find(flag.name.substr(2)) : std::nullopt;
    if (!node && flag.name == "--fail-on") node = defaults->find("fail_on");
    // What a failure or a results file recorded comes before them.
    if (!node || (merges && flag.name == "--fail-on") ||
        (replays && flag.name != "--timeout" && flag.name != "--baselines"))
      continue;
    // They emulate no GPU.
    if (flag.name == "--backend" && asks_for_gpus) continue;
    if (const auto* field = std::get_if<bool Arguments::*>(&flag.field)) {
      arguments.** field = arguments.**field || node->flag();
      continue;
    }
    Words values;
    for (const JsonNode& item : node->items()) {
      const std::string text = item.is_text() ? item.text() : fmt::format("{}", item.number());
      const bool is_path =
          flag.name == "--baselines" || (flag.name == "--backend" && !is_backend_name(text));
      values.push_back(is_path ? (folder / text).string() : text);
    }
    if (const auto* list = std::get_if<Words Arguments::*>(&flag.field)) {
      if ((arguments.**list).empty()) arguments.** list = values;
    } else if (std::string& value = arguments.*std::get<std::string Arguments::*>(flag.field);
               value.empty()) {
      value = join(values, ",");
    }
  }
}

}  // namespace ulpgate
