// The entries of a case's "inputs" and "outputs".
#pragma once

#include "cases/case.h"
#include "ops/op.h"

namespace ulpgate {

// `owner` has its file, its types and its swept names. A tensor's file must fit each type exactly.
TensorSpec read_input(const JsonNode& node, const Case& owner, InputSpec::Kind kind);
TensorSpec read_output(const JsonNode& node, const Case& owner, const Words& input_names);

}  // namespace ulpgate
