#pragma once

#include "call/job.h"

namespace ulpgate {

// Of jobs whose ops are not built in. Throws InputError if no back end has one, be it of this run
// or another plugin of the project: a misspelt name would otherwise be a skip for ever.
void require_known_ops(const std::vector<Job>& jobs);

}  // namespace ulpgate
