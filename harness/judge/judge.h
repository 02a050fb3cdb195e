// Outputs and their problem in, a finding out. The judge knows no op or back end by name.
#pragma once

#include "judge/finding.h"
#include "judge/tolerance.h"
#include "noise/arithmetic.h"
#include "problem/problem.h"
#include "tensor/tensor.h"

namespace ulpgate {

// Above 1e11 flop, a sample may stand for the whole.
enum class Sampling { never, if_large };

// One call of a kernel.
struct Computation {
  const Problem& problem;
  const Tensors& inputs;
  const Tensors& outputs;
  Arithmetic arithmetic = {};
  Sampling sampling = Sampling::never;
};

// A diagnosis costs several more references.
enum class Explain { no, yes };

Finding judge(const Computation& computation, const Tolerance& tolerance, Explain explain);

// Whether a line of a diagnosis says how much precision was lost, or why.
bool is_about_precision(const std::string& line);

// Against stored outputs, element by element. Without a tolerance they must be equal.
Finding judge_against(const Tensors& golden, const Tensors& outputs, const Tolerance& tolerance);

// For inputs from probe_fill. Inconclusive if the answer is mostly zeros.
Finding judge_probe(const Computation& computation, Explain explain);

}  // namespace ulpgate
