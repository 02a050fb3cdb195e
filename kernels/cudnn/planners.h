#pragma once

#include <ulpgate/plugin.hpp>

namespace ulpgate::kernels::cudnn {

// Reports the version. Throws Unsupported if the library cannot work with this driver or GPU.
void open_library(const sdk::Host& host, void* stream);
// One that every GPU has an engine for. Throws if the library finds none.
void plan_trial_convolution();

sdk::Kernel plan_attention(const sdk::Call& call);
sdk::Kernel plan_convolution(const sdk::Call& call);
sdk::Kernel plan_softmax(const sdk::Call& call);
sdk::Kernel plan_pooling(const sdk::Call& call);
sdk::Kernel plan_batch_norm(const sdk::Call& call);

}  // namespace ulpgate::kernels::cudnn
