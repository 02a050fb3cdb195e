// The entries of a case's "inputs" and "outputs".
#pragma once

#include "cases/case.h"
#include "ops/op.h"

namespace ulpgate {

DType read_type(const JsonNode& node);

// The inputs that any tensor of a case names as its scale or zero point.
Words parameter_names(const JsonNode& node);

// Adds the scale and the zero point that `tensor` names among `inputs` to the owner's inputs. They
// cannot be among `operands`.
void read_parameters(const JsonNode& inputs, const JsonNode& tensor, const TensorSpec& spec,
                     const Words& operands, Case& owner, bool is_parameter = false);

// `owner` has its file, its types and its swept names. A tensor's file must fit each type exactly.
TensorSpec read_input(const JsonNode& node, const Case& owner, InputSpec::Kind kind);
TensorSpec read_output(const JsonNode& node, const std::string& name, const Case& owner,
                       const Words& input_names);

}  // namespace ulpgate
