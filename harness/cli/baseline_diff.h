#pragma once

#include "cli/command.h"

namespace ulpgate {

Command baseline_diff_command();

}  // namespace ulpgate
