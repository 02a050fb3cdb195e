// Elementary functions over arrays, with the same bits on every instruction set.
#pragma once

#include <utility>

#include "noise/triples.h"

namespace ulpgate {

enum class Function { exp, exp2, expm1, log, log2, log1p, sin, cos, erf, tanh };

Numbers<double> evaluate(Function function, Numbers<double> values);
Numbers<Quad> evaluate(Function function, Numbers<Quad> values);

double power(double base, double exponent);
Quad power(Quad base, Quad exponent);

// The value is within 1e-15, absolutely, which is how erf's noise is counted. The slope only
// scales noise, and is less precise.
std::pair<Numbers<double>, Numbers<double>> erf_and_slope(const Numbers<double>& x);
std::pair<Numbers<Quad>, Numbers<Quad>> erf_and_slope(const Numbers<Quad>& x);

}  // namespace ulpgate
