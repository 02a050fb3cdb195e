#include "discovery/target.h"

#include <ulpgate/plugin.h>

#include <algorithm>

#include "architecture/architectures.h"
#include "discovery/cross_build.h"
#include "discovery/install.h"
#include "support/error.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

constexpr int64_t max_plugin_bytes = int64_t{16} << 30;

Platform platform_from(const Reply& facts, const Variant& variant) {
  Platform platform = {
      "",         facts.fact("name"), facts.fact("version"), variant.name(), {}, variant.label,
      variant.cpu};
  Fingerprint& fingerprint = platform.fingerprint;
  fingerprint.hardware = {{"device", "cpu"}, {"threads", std::to_string(variant.threads)}};
  const Words hardware = {"device",  "arch", "cpu",       "caches",  "isa",
                          "threads", "gpu",  "gpu_model", "emulated"};
  const std::string version_prefix = "version.";
  for (const auto& [key, value] : facts.facts) {
    if (contains(hardware, key)) fingerprint.hardware[key] = value;
    if (key.starts_with(version_prefix))
      fingerprint.versions[key.substr(version_prefix.size())] = value;
  }
  const std::string library = facts.fact("library");
  if (!platform.version.empty()) {
    fingerprint.versions[library.empty() ? platform.backend : library] = platform.version;
  }
  if (!variant.cpu.empty()) fingerprint.hardware.emplace("emulated", "QEMU");
  platform.name = platform_name(platform.backend, fingerprint) +
                  (variant.suffix.empty() ? "" : "-" + variant.suffix);
  return platform;
}

void require_effect(const Fingerprint& fingerprint, const std::string& key,
                    const std::string& wanted) {
  if (wanted.empty() || fingerprint.get(key) == wanted) return;
  throw Unavailable(fmt::format("--{} {} did not take effect: the back end uses {}", key, wanted,
                                fingerprint.get(key)));
}

Target start(const std::string& argument, const Launch& launch) {
  const auto unusable = [&](const std::string& cause) {
    Words lines = split(cause, '\n');
    std::ranges::transform(lines, lines.begin(), printable);
    return InputError(fmt::format("{}: not a usable plugin: {}", printable(launch.plugin.string()),
                                  join(lines, "\n")));
  };
  Reply facts;
  try {
    facts = Worker(launch).handshake();
  } catch (const WorkerLost& lost) {
    if (!launch.variant.cpu.empty() && lost.exit_status == 1) {
      throw InputError(fmt::format(
          "--cpu {}: QEMU did not start; `{} -cpu help` lists its models. "
          "Arm's are neoverse-n1, a64fx, arm-max and the like; plain max is x86's",
          launch.variant.cpu, architecture_of_cpu(launch.variant.cpu).emulator.program));
    }
    if (!launch.variant.launcher.empty())
      throw Unavailable(fmt::format("the launcher {} did not bring up a worker: {}",
                                    in_quotes(launch.variant.launcher.front()), lost.what()));
    throw unusable(std::string("while it was loading, ") + lost.what());
  }
  if (launch.is_foreign() && facts.fact("protocol") != protocol_version)
    throw Unavailable("the Arm build is of another version; run scripts/cross-build again");
  if (facts.status == status_bad_plugin) throw unusable(facts.fact("message"));
  if (facts.status == ULPGATE_UNSUPPORTED) {
    throw Unavailable(printable(facts.fact("message")) +
                      (launch.is_foreign() ? " (--cpu " + launch.variant.cpu + ")" : ""));
  }
  Platform platform = platform_from(facts, launch.variant);
  platform.plugin_hash = digest(read_file(launch.plugin, max_plugin_bytes));
  if (!is_plain_name(platform.name))
    throw unusable(in_quotes(platform.name) + " is no name for a platform");
  if (facts.status != ULPGATE_OK)
    return {"", argument, launch, platform, {}, {}, facts.fact("message")};
  require_effect(platform.fingerprint, "isa", launch.variant.isa);
  require_effect(platform.fingerprint, "threads", std::to_string(launch.variant.threads));
  return {"", argument, launch, platform, facts.all("option")};
}

void name_targets(std::vector<Target>& targets, const std::string& override_name) {
  if (!override_name.empty() && targets.size() > 1) {
    reject("--platform names one platform, and this run has {}; choose one --backend and variant",
           targets.size());
  }
  std::map<std::string, int> uses;
  for (Target& target : targets) {
    if (!override_name.empty()) target.platform.name = override_name;
    const int use = ++uses[target.platform.name];
    target.key = target.platform.name + (use > 1 ? fmt::format("#{}", use) : "");
  }
}

bool has_gpu(const Variant& variant) { return !variant.gpu.empty(); }

// Each plugin, with the argument that selects it.
std::vector<std::pair<Path, std::string>> chosen_plugins(const TargetRequest& request,
                                                         const std::vector<Variant>& variants) {
  const std::vector<Path>& project_plugins = request.project.plugins;
  Words backends = request.backends;
  if (backends.empty() && std::ranges::all_of(variants, has_gpu)) backends = {gpu_model_backend};
  std::vector<std::pair<Path, std::string>> plugins;
  for (const std::string& backend : backends) {
    const Path plugin = find_plugin(backend, project_plugins);
    if (std::ranges::none_of(plugins, [&](auto& other) { return other.first == plugin; })) {
      plugins.emplace_back(plugin, backend);
    }
  }
  if (backends.empty()) {
    for (const Path& plugin : project_plugins)
      plugins.emplace_back(find_plugin(plugin.stem(), project_plugins), plugin.stem());
    for (const Path& plugin : production_plugins()) {
      if (find_plugin(plugin.stem(), project_plugins) == plugin)
        plugins.emplace_back(plugin, plugin.stem());
    }
    if (std::ranges::any_of(variants, has_gpu))
      plugins.emplace_back(find_plugin(gpu_model_backend), gpu_model_backend);
  }
  return plugins;
}

// Beside the model, another back end runs once for all the GPUs.
std::vector<Variant> variants_for(const Path& plugin, const std::vector<Variant>& variants) {
  if (plugin.stem() == gpu_model_backend) return variants;
  std::vector<Variant> own;
  for (Variant variant : variants) {
    variant.gpu.clear();
    if (std::ranges::count(own, variant) == 0) own.push_back(variant);
  }
  return own;
}

}  // namespace

void require_platform_name(const std::string& name) {
  if (name.empty() || is_plain_name(name)) return;
  reject("--platform {}: use letters, digits and ._+- only, starting with a letter or digit",
         in_quotes(name));
}

Targets find_targets(const TargetRequest& request) {
  require_platform_name(request.platform);
  const std::vector<Variant> variants = variant_matrix(request.variants, request.project.variants);
  std::ranges::for_each(variants, require_worker_for);
  Targets targets;
  std::map<std::string, Words> left_out;  // by reason
  for (const auto& [plugin, argument] : chosen_plugins(request, variants)) {
    for (const Variant& variant : variants_for(plugin, variants)) {
      // A run must not be green on Arm for lack of the project's own kernels.
      bool is_required = std::ranges::count(shipped_plugins(), plugin) == 0;
      try {
        const Launch launch =
            built_for_its_cpu({{}, plugin, variant, request.timeout_seconds, request.device});
        is_required = is_required && launch.is_foreign();
        targets.usable.push_back(start(argument, launch));
        targets.usable.back().project_plugins = request.project.plugins;
        targets.usable.back().platform.commit = request.commit;
      } catch (const Unavailable& missing) {
        const std::string name = printable(argument);
        if (is_required || !request.backends.empty())
          throw Unavailable(name + ": " + missing.what());
        if (Words& names = left_out[missing.what()]; !contains(names, name)) names.push_back(name);
      }
    }
  }
  for (const auto& [reason, names] : left_out) {
    targets.left_out.push_back(join(names, ", ") + ": " + reason);
  }
  for (const Variant& variant : variants) {
    if (std::ranges::none_of(targets.usable,
                             [&](auto& target) { return target.launch.variant == variant; })) {
      throw Unavailable(fmt::format(
          "no back end can run the variant {}\n{}", variant.name(),
          has_gpu(variant) ? "--gpu is for --backend gpu-model; --device chooses a real GPU"
                           : join(targets.left_out, "\n")));
    }
  }
  name_targets(targets.usable, request.platform);
  return targets;
}

void require_opened(const Target& target) {
  if (target.open_error) throw Unavailable(printable(target.argument + ": " + *target.open_error));
}

void require_opened(const Targets& targets, const TargetRequest& request) {
  for (const Target& target : targets.usable) {
    if (!request.backends.empty()) require_opened(target);
  }
}

Launch Target::launch_of(const std::string& backend) const {
  Launch other = launch;
  other.plugin = find_plugin(backend, project_plugins);
  return built_for_its_cpu(other);
}

std::optional<Target> neighbour(const Target& target, const Variant& variant) {
  Launch launch = target.launch;
  NamedVariants base = {
      {"base",
       {.label = variant.label, .environment = variant.environment, .launcher = variant.launcher}}};
  launch.variant =
      variant_matrix({{"base"}, {variant.threads}, {variant.isa}, {variant.cpu}, {variant.gpu}},
                     base)
          .front();
  launch.plugin = find_plugin(target.argument, target.project_plugins);
  try {
    Target found = start(target.argument, built_for_its_cpu(launch));
    if (found.open_error) return std::nullopt;
    found.key = found.platform.name;
    found.project_plugins = target.project_plugins;
    found.platform.commit = target.platform.commit;
    return found;
  } catch (const Unavailable&) {
    return std::nullopt;
  }
}

Path find_plugin(const std::string& backend, const std::vector<Path>& project_plugins) {
  const auto own = std::ranges::find(project_plugins, backend,
                                     [](const Path& path) { return path.stem().string(); });
  return find_plugin(own == project_plugins.end() ? backend
                                                  : std::filesystem::absolute(*own).string());
}

}  // namespace ulpgate
