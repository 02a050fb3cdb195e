// Elementary functions over arrays, with the same bits on every instruction set.
#pragma once

#include <vector>

#include "noise/triples.h"

namespace ulpgate {

enum class Function { exp, log, erf, tanh };

std::vector<double> evaluate(Function function, std::vector<double> values);
std::vector<Quad> evaluate(Function function, std::vector<Quad> values);

}  // namespace ulpgate
