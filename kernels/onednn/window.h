#pragma once

#include "onednn/program.h"

namespace ulpgate::kernels::onednn {

// ONNX's window attributes in oneDNN's terms, where a dilation counts the gaps.
struct Window {
  explicit Window(const sdk::Attributes& attributes)
      : kernel(attributes.integers("kernel_shape")),
        strides(attributes.integers("strides")),
        gaps(attributes.integers("dilations")),
        before(attributes.integers("pads")),
        after(before.begin() + std::ssize(kernel), before.end()) {
    before.resize(kernel.size());
    for (int64_t& gap : gaps) --gap;
  }

  Sizes kernel;
  Sizes strides;
  Sizes gaps;
  Sizes before;
  Sizes after;
};

}  // namespace ulpgate::kernels::onednn
