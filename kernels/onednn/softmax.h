#pragma once

#include "onednn/program.h"

namespace ulpgate::kernels::onednn {

// Adds the primitive, and returns it as the hint for a backward one.
Softmax::primitive_desc add_softmax(Program& program, algorithm kind, const Value& x,
                                    const Value& y, int axis,
                                    const dnnl::primitive_attr& attributes = attributes_with(),
                                    Program::Arguments reads = {});

}  // namespace ulpgate::kernels::onednn
