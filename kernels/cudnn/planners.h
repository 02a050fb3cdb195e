#pragma once

#include <ulpgate/plugin.hpp>

namespace ulpgate::kernels::cudnn {

void report_version(const sdk::Host& host);

sdk::Kernel plan_attention(const sdk::Call& call);
sdk::Kernel plan_convolution(const sdk::Call& call);
sdk::Kernel plan_softmax(const sdk::Call& call);
sdk::Kernel plan_pooling(const sdk::Call& call);
sdk::Kernel plan_batch_norm(const sdk::Call& call);

}  // namespace ulpgate::kernels::cudnn
