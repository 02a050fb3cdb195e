// What git knows of a project.
#pragma once

#include <optional>

#include "support/files.h"
#include "support/text.h"

namespace ulpgate {

// Its output, or nothing if it fails or is not installed.
std::optional<std::string> git(const Path& folder, const Words& arguments);

// The commit that a revision names, or "".
std::string commit_of(const Path& folder, const std::string& revision = "HEAD");

}  // namespace ulpgate
