// A query of a prefill as the decode step that would give it.
#pragma once

#include "ops/op.h"

namespace ulpgate {

// Op::row_alone for attention: one query, and the keys up to its own. Its inputs are those that
// are not simply the row's slice. Gives nothing unless the attention is causal and the batch is on
// its query axis.
std::optional<LoneRow> decode_step(const Problem& whole, const Tensors& inputs,
                                   const Problem& single, int64_t query);

}  // namespace ulpgate
