// Finds why an output is outside its budget. docs/advice.md has the order, and the reasons for it.
#pragma once

#include "judge/finding.h"
#include "judge/trials.h"

namespace ulpgate {

// Adds the errors' pattern to a diagnosis, and a slip or a declaration if the errors bear one out.
void add_advice(const Context& context, const Tensors& outputs, const std::string& name,
                const Assessment& assessment, const TrialReference& judged, Explain explain,
                Diagnosis& diagnosis);

// One kernel made all the outputs. So a declaration goes where another output shows a bug, or has
// a surer declaration that covers this one too.
void reconcile(const Context& context, const Tensors& outputs, const TrialReference& judged,
               std::vector<Finding>& findings);

}  // namespace ulpgate
