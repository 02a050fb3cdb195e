// The entries of a case's "inputs" and "outputs".
#pragma once

#include "cases/case.h"
#include "ops/op.h"

namespace ulpgate {

// Files are found from `folder`, and must fit each of the types exactly.
TensorSpec read_input(const JsonNode& node, const Path& folder, const std::vector<DType>& dtypes,
                      InputSpec::Kind kind);
TensorSpec read_output(const JsonNode& node, const Path& folder, const std::vector<DType>& dtypes,
                       const Words& input_names);

}  // namespace ulpgate
