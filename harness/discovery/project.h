// ulpgate.json: a project's plugins, named variants and default flags.
#pragma once

#include "platform/variant.h"

namespace ulpgate {

struct ProjectFile {
  std::vector<Path> plugins;
  NamedVariants variants;
  std::optional<JsonNode> defaults;
  Path folder;
};

// A folder without the file has an empty one. Throws InputError.
ProjectFile read_project_file(const Path& folder);

}  // namespace ulpgate
