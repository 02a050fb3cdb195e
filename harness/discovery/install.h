// Where the files lie that come with the program, in a build folder or an installation alike.
#pragma once

#include "support/files.h"
#include "support/text.h"

namespace ulpgate {

// Holds bin/, lib/ and share/.
Path install_prefix();
Path worker_program();
// Holds the shipped cases/ and baselines/.
Path shipped_project();

// The back ends that run when none is named.
std::vector<Path> production_plugins();
// Those, and the ones that run only on request.
std::vector<Path> shipped_plugins();
// By name, or by a path, which has a slash or ends in .so or .py. Throws InputError.
Path find_plugin(const std::string& name_or_path);

}  // namespace ulpgate
