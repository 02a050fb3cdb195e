// Outputs and their problem in, a finding for each output out. The judge knows no op or back end
// by name.
#pragma once

#include "judge/finding.h"
#include "reference/reference.h"

namespace ulpgate {

enum class Sampling {
  never,
  if_large,     // above 1e11 flop, a sample may stand for the whole
  unless_small  // for a call that is not the first: above 1e8 flop or 1e6 values
};

struct JudgeOptions {
  Explain explain = Explain::yes;
  Sampling sampling = Sampling::never;
};

// Gets each finding that was made, even if a later one ends in an error.
using FindingSink = std::function<void(Finding)>;

void judge(const Context& context, const Tensors& outputs, const Tolerance& tolerance,
           const JudgeOptions& options, const FindingSink& found);

// For inputs from fill_probe. Inconclusive if the answer is mostly zeros. The tolerance holds only
// for an output of 8 bits or fewer.
void judge_probe(Context context, const Tensors& outputs, const Tolerance& tolerance,
                 const JudgeOptions& options, const FindingSink& found);

// Against stored outputs, element by element. Without a tolerance they must be equal.
void judge_against(const Tensors& golden, const Tensors& outputs, const Tolerance& tolerance,
                   const FindingSink& found);

// Below 1e8 flop, and 1e6 elements in every tensor.
bool is_small(const Problem& problem, const Tensors& inputs);

}  // namespace ulpgate
