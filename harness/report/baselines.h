// Differences from the baselines, in words.
#pragma once

#include "baseline/update.h"
#include "report/console.h"

namespace ulpgate {

// "oneDNN 3.12.0 -> 3.13.4"
std::string describe(const Difference& difference);

// "oneDNN 3.12.0 -> 3.13.4; kernel a -> b; error 0.08 -> 0.53"; empty if the outcome is the same.
std::string explain(const BaselineLine& stored, const BaselineLine& now, Change change);

// Why a line was changed or refused. It may be empty.
std::string explain(const LineChange& change, const std::string& way_to_accept);

// The refused lines, some or all of the others, and their counts.
void show_changes(const std::vector<LineChange>& changes, const UpdateOptions& options, bool all,
                  Console& console);

}  // namespace ulpgate
