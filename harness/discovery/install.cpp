#include "discovery/install.h"

#include <algorithm>

#include "platform/fingerprint.h"
#include "support/error.h"

namespace ulpgate {
namespace {

namespace fs = std::filesystem;

std::vector<Path> plugins_in(const Path& folder) {
  std::vector<Path> plugins;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (is_plugin_file(entry.path())) plugins.push_back(entry.path());
  }
  std::ranges::sort(plugins);
  return plugins;
}

}  // namespace

Path install_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

Path worker_program() { return install_prefix() / "lib/ulpgate/ulpgate-worker"; }

Path shipped_project() { return install_prefix() / "share/ulpgate"; }

std::vector<Path> production_plugins() { return plugins_in(install_prefix() / "lib/ulpgate"); }

std::vector<Path> shipped_plugins() {
  std::vector<Path> plugins = production_plugins();
  std::ranges::move(plugins_in(install_prefix() / "lib/ulpgate/on-request"),
                    std::back_inserter(plugins));
  return plugins;
}

Path find_plugin(const std::string& name_or_path) {
  if (name_or_path.find('/') != std::string::npos || is_plugin_file(name_or_path)) {
    if (!fs::is_regular_file(name_or_path))
      reject("{}: no such plugin file", printable(name_or_path));
    return fs::canonical(name_or_path);
  }
  Words names;
  for (const Path& plugin : shipped_plugins()) {
    if (plugin.stem() == name_or_path) return plugin;
    names.push_back(plugin.stem());
  }
  throw InputError(unknown_word("back end", name_or_path, names));
}

}  // namespace ulpgate
