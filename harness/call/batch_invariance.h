// Whether a row's bits depend on the batch that it is in.
//
// Every row is run alone, as a batch of one; a query of causal attention, as the decode step that
// would give it. Where a row alone is another problem, as in a plugin's own op, the leading rows
// are run as batches of other sizes. The f64 reference tells which it is, and is asked only once
// bits differ.
#pragma once

#include "call/attempt.h"

namespace ulpgate {

// Runs the instance on these inputs, and keeps its outputs.
using RunSized = std::function<Attempt(const Instance&, const Tensors& inputs, bool judged)>;

// `inputs` and `outputs` are those at the instance's own batch size. If no row can be compared, the
// finding is inconclusive.
void check_batch_invariance(const Instance& instance, const Tensors& inputs, const Tensors& outputs,
                            Findings& findings, const RunSized& run);

}  // namespace ulpgate
