// From a problem and its data to the references of its outputs.
#pragma once

#include "reference/reference.h"

namespace ulpgate {

// Those that the op computes with: no indices, scales or zero points, and no integers of a formula.
Operands real_inputs(const Problem& problem);

// What the problem's inner results are held in: f32, f64, or i64 where all is whole numbers.
DType accumulator_of(const Problem& problem);

// What the judge holds beside the tensors: converted inputs, and a reference's own values.
int64_t judging_bytes(const Problem& problem);

// The type in which a matrix unit would take the op's factors, if it has any. One that a formula
// has computed counts as the case's type.
std::optional<DType> unit_operands_of(const Context& context);

// The context's model. A formula's products each have their own, so this takes the operands of all
// to be its narrowest inputs.
NoiseModel with_narrowest_products(const Context& context);

// For a problem of a known op, which must outlive the result.
Context context_for(const Problem& problem, const Tensors& inputs,
                    const Arithmetic& arithmetic = {});

// With the problem's epilogue, and in the units in which the output is stored.
Reference reference_for(const Context& context, const std::string& output);

// The reference's values, plus so many deviations, rounded to `dtype` or else to each output's own.
Tensors reference_outputs(const Context& context, std::optional<DType> dtype = {},
                          double deviations = 0);

}  // namespace ulpgate
