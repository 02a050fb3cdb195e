// The "formula" of a case or a step.
#pragma once

#include "cases/case.h"

namespace ulpgate {

// `parent` has the key. The formula gives those of its "outputs", or else y. Throws InputError.
std::shared_ptr<const Formula> read_formula(const JsonNode& parent);

// Any names. Those of its namesake have that op's types.
Attributes read_formula_attributes(const JsonNode& parent, const Formula& formula);

// The names that `may_round` takes for a problem or a case of this op and formula.
Words roundable_names(const std::string& op, const Formula* formula);

}  // namespace ulpgate
