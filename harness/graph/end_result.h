#pragma once

#include "graph/evaluate.h"
#include "judge/judge.h"
#include "results/record.h"

namespace ulpgate {

// Compares a graph's end result with the f64 run's, whose losses it notes in the record. The steps
// are right by now, so nothing here can be a kernel's failure.
Finding check_end_result(const Instance& instance, const Ending& ending, Explain explain,
                         Record& record);

}  // namespace ulpgate
