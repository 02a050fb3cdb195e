#include <ulpgate/cuda.hpp>

#include "common/visible_keys.h"
#include "cuda/attention/heads.h"
#include "cuda/capability.h"
#include "cudnn/planners.h"

ULPGATE_PLUGIN("cudnn", backend) {
  using namespace ulpgate;
  using namespace ulpgate::kernels::cudnn;
  sdk::gpu::use_device(backend, [](const sdk::Host& host) {
    open_library(host, sdk::gpu::stream);
    kernels::report_attention_forms(host);
  });
  backend.options = {kernels::cuda::math_setting.option};
  const auto offer = [&](const std::vector<std::string>& ops, const sdk::Planner& plan) {
    for (const std::string& op : ops) {
      backend.planners[op] = [plan](const sdk::Call& call) {
        call.require_no_epilogue();
        call.require_out_of_place();
        kernels::cuda::require_gpu_for(call.type(), kernels::cuda::Math::standard);
        return plan(call);
      };
    }
  };
  offer({"attention"}, plan_attention);
  offer({"conv", "conv_grad", "conv_transpose", "conv_transpose_grad"}, plan_convolution);
  offer({"softmax", "log_softmax"}, plan_softmax);
  offer({"max_pool", "average_pool"}, plan_pooling);
  offer({"batch_norm"}, plan_batch_norm);
}
