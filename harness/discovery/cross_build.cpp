#include "discovery/cross_build.h"

#include <fstream>

#include "architecture/architectures.h"
#include "discovery/install.h"
#include "support/error.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

const std::string arm = "aarch64";

bool is_foreign(const Variant& variant) {
  return architecture_of_cpu(variant.cpu).name != own_architecture().name;
}

Path cross_build() {
  const char* chosen = std::getenv("ULPGATE_CROSS_BUILD");
  return chosen != nullptr && *chosen != '\0' ? fs::absolute(chosen) : install_prefix() / arm;
}

Path in_cross_build(const Path& shipped) {
  return cross_build() / shipped.lexically_relative(install_prefix());
}

// Null for a file that is no binary of an architecture that we know.
const Architecture* architecture_of_binary(const Path& file) {
  Elf64_Ehdr header = {};
  std::ifstream(file).read(reinterpret_cast<char*>(&header), sizeof header);
  const auto found =
      std::ranges::find(architectures(), header.e_machine, &Architecture::elf_machine);
  return found == architectures().end() ? nullptr : &*found;
}

Path arm_build_of(const Path& plugin) {
  if (is_python(plugin)) throw Unavailable("a Python back end cannot run on an emulated Arm CPU");
  if (architecture_of_binary(plugin) == find_architecture(arm)) return plugin;
  if (std::ranges::count(shipped_plugins(), plugin) > 0) {
    if (fs::exists(in_cross_build(plugin))) return in_cross_build(plugin);
    throw Unavailable("not among what scripts/cross-build has built for Arm");
  }
  for (Path folder = plugin; folder.has_relative_path();) {
    folder = folder.parent_path();
    const Path other = folder / arm / plugin.lexically_relative(folder);
    if (std::error_code unreadable; fs::exists(other, unreadable)) return other;
  }
  throw Unavailable(
      fmt::format("it has no Arm build. If your build folder is build, this makes one:\n"
                  "  cmake -B build/aarch64 --toolchain {} && cmake --build build/aarch64",
                  printable(shell_word((cross_build() / "toolchain.cmake").string()))));
}

}  // namespace

void require_worker_for(const Variant& variant) {
  if (!is_foreign(variant)) return;
  if (own_architecture().name == arm) {
    throw Unavailable(fmt::format("--cpu {}: on Arm only Arm CPUs are emulated, such as {}",
                                  variant.cpu,
                                  join(own_architecture().emulator.controls, " and ")));
  }
  if (fs::exists(in_cross_build(worker_program())) && fs::exists(cross_build() / "sysroot")) return;
  throw Unavailable(fmt::format(
      "--cpu {} is an Arm CPU, and there is no Arm build in {}\nrun scripts/cross-build in a "
      "checkout of ulpgate; for another ulpgate than that checkout's, set ULPGATE_CROSS_BUILD to "
      "the folder that it prints",
      variant.cpu, printable(cross_build().string())));
}

Launch built_for_its_cpu(Launch launch) {
  require_worker_for(launch.variant);
  launch.program = worker_program();
  launch.sysroot.clear();
  if (is_foreign(launch.variant)) {
    launch.program = in_cross_build(launch.program);
    launch.sysroot = cross_build() / "sysroot";
    launch.plugin = arm_build_of(launch.plugin);
  }
  // The loader would say only that there is no such file.
  const Architecture* built_for = architecture_of_binary(launch.plugin);
  if (built_for != nullptr && built_for != &architecture_of_cpu(launch.variant.cpu)) {
    throw Unavailable(
        fmt::format("{} is built for {}{}", printable(launch.plugin.string()), built_for->name,
                    built_for->name == arm ? "; --cpu neoverse-n1 emulates that" : ""));
  }
  return launch;
}

}  // namespace ulpgate
