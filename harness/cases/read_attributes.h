#pragma once

#include "ops/op.h"
#include "support/json.h"

namespace ulpgate {

const Op& read_op(const JsonNode& name);

Attribute read_attribute(const JsonNode& node, const AttributeSpec& spec);
// With the type that it is written in.
Attribute read_free_attribute(const JsonNode& node);

// The "attrs" of a case or a step.
Attributes read_attributes(const JsonNode& parent, const Op& op);
// For a plugin's own op: any names, each with the type that it is written in.
Attributes read_free_attributes(const JsonNode& parent);

// Every input must be known, and every required one given. `parameters` are the case's scales and
// zero points. Returns the names of the operands.
Words check_input_names(const JsonNode& inputs, const Op& op, const std::vector<Step>& epilogue,
                        const Words& parameters = {});

}  // namespace ulpgate
