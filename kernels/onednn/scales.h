// A tensor's scale and zero point as attributes of a primitive.
#pragma once

#include <set>

#include "onednn/program.h"

namespace ulpgate::kernels::onednn {

// Turns a layout on a tensor's own axes into one on the axes that the primitive sees.
using Arrange = std::function<Layout(const Layout&)>;

// `role` is the tensor's DNNL_ARG_*. Throws Unsupported for blocks that oneDNN cannot express.
void add_scales(const Call& call, Program& program, const sdk::TensorView& tensor, int role,
                const Arrange& arrange, dnnl::primitive_attr& attributes,
                Program::Arguments& reads);

// No other input, such as a bias, may have a scale or a zero point. Throws Unsupported.
void require_scales_only_on(const Call& call, const std::set<std::string>& operands);

// Lets integer weights be converted to the type of float activations, and declares that rounding.
void allow_decompression(const Call& call, const sdk::TensorView& source,
                         const sdk::TensorView& weights, dnnl::primitive_attr& attributes);

}  // namespace ulpgate::kernels::onednn
