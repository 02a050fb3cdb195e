// Whole outputs, kept beside a baseline file as <file>.golden/<output digest>.<output>.npy.
// New content gets a new name, so a baseline that is replaced last never lacks its files.
#pragma once

#include <list>

#include "baseline/baseline.h"

namespace ulpgate {

// Throws InputError if the files do not have this digest.
Tensors read_golden(const Path& baseline_file, const std::string& output_digest,
                    const Words& outputs);

// Stages the files that the baseline's lines need and do not have.
void stage_golden(const Path& baseline_file, const Baseline& baseline,
                  std::list<StagedFile>& staged);
// Removes those that no line needs.
void prune_golden(const Path& baseline_file, const Baseline& baseline);

}  // namespace ulpgate
