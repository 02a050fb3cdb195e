#pragma once

#include "onednn/program.h"

namespace ulpgate::kernels::onednn {

// oneDNN's algorithm for an activation, and its alpha.
std::pair<algorithm, float> activation(const std::string& op, const sdk::Attributes& attributes);

// Gives a tensor that broadcasts to the output the axes of the primitive's destination.
using LikeOutput = std::function<Layout(const sdk::TensorView&)>;

// The call's epilogue as post-ops, whose operands join `reads`. An add onto the aliased output is
// the sum post-op.
dnnl::primitive_attr fuse_epilogue(const Call& call, Program& program, const Value& output,
                                   Program::Arguments& reads, const LikeOutput& like_output = {});

}  // namespace ulpgate::kernels::onednn
