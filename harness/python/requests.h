// What the Python package asks of the harness. Requests and answers are JSON; both sides come from
// one build, so nothing here is a stable format. Each function throws InputError.
#pragma once

#include <nlohmann/json.hpp>

#include "results/result.h"

namespace ulpgate::python {

using Answer = nlohmann::ordered_json;

// Judges one call of a kernel. `data` has the dense values of the case's inputs and then of its
// outputs, each in the order of their names.
Answer check(const JsonNode& request, std::byte* const* data);

// Merges the results of a pytest run, writes its reports and baselines, and sums it up.
Answer finish(const JsonNode& request);

// The gates in a request's "fail_on".
Policy policy_in(const JsonNode& run);

}  // namespace ulpgate::python
