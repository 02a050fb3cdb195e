// The inputs that make the usual faults of a family of ops large. docs/second-inputs.md lists them.
#pragma once

#include "judge/finding.h"
#include "second_inputs/input_writer.h"

namespace ulpgate {

// In the order of their calls. Empty for a formula, and for an op of no family.
std::vector<SecondInput> second_inputs_of(const Problem& problem);

// Whether an operand's fill is not the standard one, and sets no bounds. Such values may hide a
// fault: a large mean widens the budget, and far from zero an activation is flat.
bool needs_ordinary_values(const Problem& problem, const Fills& fills);

// Returns false if the case leaves no room for it.
bool write_second_input(SecondInput which, const InputWriter& inputs);

// Goes into a stored line's digest of the calls on other data. It changes whenever those calls do,
// so that an older line is judged again. It is empty where they never have.
std::string other_data_revision(const Problem& problem, const Arithmetic& arithmetic);

}  // namespace ulpgate
