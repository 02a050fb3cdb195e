#include "discovery/project.h"

namespace ulpgate {

ProjectFile read_project_file(const Path& folder) {
  const Path path = folder / "ulpgate.json";
  if (!exists(path)) return {{}, {}, {}, folder};
  const JsonNode root = JsonNode::read(path.lexically_normal(), 1 << 20);
  if (root.find("format")) root.require_format(1);
  root.allow_keys({"format", "plugins", "variants", "defaults"});
  ProjectFile project = {{}, {}, root.find("defaults"), folder};
  if (const auto plugins = root.find("plugins")) {
    for (const JsonNode& plugin : plugins->items())
      project.plugins.push_back(folder / plugin.text());
  }
  if (const auto variants = root.find("variants")) {
    for (const auto& [label, node] : variants->members())
      project.variants[label] = read_variant(label, node);
  }
  return project;
}

}  // namespace ulpgate
