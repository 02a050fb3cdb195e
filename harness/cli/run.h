#pragma once

#include "cli/command.h"
#include "report/console.h"

namespace ulpgate {

enum class Purpose { judging, recording };

// Runs what the arguments select, with a report on the console and the files asked for.
Results run_selected(const Arguments& arguments, Console& console, Purpose purpose);

// The exit status for a run that was interrupted or that ran nothing; otherwise ok.
int incomplete_status(const Results& results);
// The same, or `failed` if a result fails the run.
int exit_status_of(const Results& results);

}  // namespace ulpgate
