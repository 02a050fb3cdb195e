#pragma once

#include "cases/case.h"

namespace ulpgate {

// Reads "steps", "train", "fallback" and "inputs" into a case whose types are known.
void read_graph(const JsonNode& node, Case& result);

}  // namespace ulpgate
