// The files that a command writes its results to.
#pragma once

#include "cli/command.h"

namespace ulpgate {

Flags report_flags();
// Throws now what writing them would throw after the work is done.
void require_report_files(const Arguments& arguments);
void write_report_files(const Arguments& arguments, const Results& results);

}  // namespace ulpgate
