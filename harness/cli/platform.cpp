#include <fmt/format.h>

#include "cli/flags.h"
#include "cli/run.h"

namespace ulpgate {
namespace {

int show_platforms(const Arguments& arguments) {
  const TargetRequest request = target_request(arguments);
  const Targets targets = find_targets(request);
  require_opened(targets, request);
  if (!arguments.json.empty()) require_output("--json", arguments.json, arguments);
  Console console;
  const auto row = [&](const std::string& key, const std::string& value) {
    console.line(printable(fmt::format("  {:10}{}", key + " ", value)));
  };
  for (const Target& target : targets.usable) {
    const Platform& platform = target.platform;
    console.line(console.paint(platform.name, Colour::bold));
    row("back end", fmt::format("{} ({})", platform.backend, target.launch.plugin.string()));
    for (const auto& [library, version] : platform.fingerprint.versions) row(library, version);
    for (const auto& [key, value] : platform.fingerprint.hardware) row(key, value);
    if (target.open_error) row("error", *target.open_error);
  }
  for (const std::string& note : targets.left_out) console.line("left out  " + note);
  if (!arguments.json.empty()) write_file(arguments.json, render_results(empty_results(targets)));
  return exit_status::ok;
}

Command platform_command() {
  return {"platform", "Show the back ends found, and the fingerprint that each has on this machine",
          "  ulpgate platform\n"
          "  ulpgate platform --backend onednn --isa avx2",
          shared_flags({"--backend", "--threads", "--isa", "--cpu", "--gpu", "--variant",
                        "--device", "--platform"}) +
              Flags{{"--json", "FILE", "Write the fingerprints there", &Arguments::json}},
          show_platforms};
}

const RegisterCommand registered_platform(platform_command);

}  // namespace

}  // namespace ulpgate
