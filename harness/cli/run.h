#pragma once

#include "cli/command.h"
#include "report/console.h"

namespace ulpgate {

enum class Purpose { judging, recording };

// Runs what the arguments select, with a report on the console and the files asked for. `then`
// gets the results, even if a report could not be written, and gives the exit status.
int run_selected(const Arguments& arguments, Console& console, Purpose purpose,
                 const std::function<int(const Results&, const Suite&)>& then);

// A run of these targets before it has any result.
Results empty_results(const Targets& targets);

// The exit status for a run that was interrupted or that ran nothing; otherwise ok.
int incomplete_status(const Results& results);
// The same, or `failed` if a result fails the run.
int exit_status_of(const Results& results);

}  // namespace ulpgate
