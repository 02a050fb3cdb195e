// The second inputs of each family of ops. Each function writes every operand that may be written,
// or returns false and writes nothing if the case leaves no room for its input.
#pragma once

#include "second_inputs/input_writer.h"

namespace ulpgate {

// For softmax, log_softmax and the loss.
bool write_softmax_spikes(const InputWriter& inputs);
bool write_large_softmax_scores(const InputWriter& inputs);

bool write_attention_spikes(const InputWriter& inputs);
bool write_large_attention_scores(const InputWriter& inputs);

bool write_tiny_variance(const InputWriter& inputs);
bool write_large_mean(const InputWriter& inputs);

bool write_distinct_values(const InputWriter& inputs);

}  // namespace ulpgate
