// Whether a GPU's matrix unit accounts for an output's errors.
#pragma once

#include "judge/trials.h"

namespace ulpgate {

// Of a unit that gives these very values, as it does for a kernel that adds in the order of K.
std::optional<Diagnosis::Declaration> reproducing_gpu(const Trials& trials);
// Of a unit that leaves less than this share of the squared errors unexplained.
std::optional<Diagnosis::Declaration> likeliest_gpu(const Trials& trials, double share);

// Of an output within its budget: the declared GPUs, if it would not be without them.
std::set<std::string> gpus_that_explain(Context context, const std::string& name,
                                        const Tensor& output, const TrialReference& judged);

}  // namespace ulpgate
