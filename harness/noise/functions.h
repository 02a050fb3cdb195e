// Elementary functions over arrays, with the same bits on every instruction set.
#pragma once

#include <utility>
#include <vector>

#include "noise/triples.h"

namespace ulpgate {

enum class Function { exp, exp2, expm1, log, log2, log1p, sin, cos, erf, tanh };

std::vector<double> evaluate(Function function, std::vector<double> values);
std::vector<Quad> evaluate(Function function, std::vector<Quad> values);

double power(double base, double exponent);
Quad power(Quad base, Quad exponent);

// The value is within 1e-15, absolutely, which is how erf's noise is counted. The slope only
// scales noise, and is less precise.
std::pair<std::vector<double>, std::vector<double>> erf_and_slope(const std::vector<double>& x);
std::pair<std::vector<Quad>, std::vector<Quad>> erf_and_slope(const std::vector<Quad>& x);

}  // namespace ulpgate
