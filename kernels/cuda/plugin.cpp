// Our own CUDA kernels. The same sources make `cuda` and, for the CPU, `cuda-host`.
#include <ulpgate/cuda.hpp>

#include "common/setting.h"
#include "common/visible_keys.h"
#include "cuda/attention/heads.h"
#include "cuda/contraction.h"
#include "cuda/convert.h"
#include "cuda/fused/op.h"

namespace ulpgate::kernels::cuda {
namespace {

const Setting fault_setting = {
    "fault", "ULPGATE_FAULT", {"none", "zero_blocks", "missing_barrier", "overrun"}};
const Setting reduction_setting = {"reduction", "ULPGATE_CUDA_REDUCTION", {"tree", "atomic"}};

bool has_sum(const Call& call) {
  return call.has_output("dbias") || call.op() == "add_grad" || call.op() == "mul_grad" ||
         call.op() == "reduce_sum" || call.op() == "reduce_mean";
}

void offer(sdk::Backend& backend, const Kernels& kernels, const std::string& name,
           InPlace in_place) {
  for (const auto& entry : kernels) {
    backend.planners[entry.first] = [name, in_place, kernel = entry.second](const Call& call) {
      call.require_no_epilogue();
      if (in_place == InPlace::no) call.require_out_of_place();
      fault = fault_setting.read<Fault>(call);
      reduction = reduction_setting.read<Reduction>(call);
      const bool atomic = reduction == Reduction::atomic && has_sum(call);
      call.report("implementation", atomic ? name + ":atomic" : name);
      return call.is_plain() ? kernel : with_conversions(kernel);
    };
    backend.takes[entry.first] = sdk::Takes::everything();
  }
}

void define(sdk::Backend& backend) {
  sdk::gpu::use_device(backend, [](const sdk::Host& host) {
    host.report("version", ULPGATE_VERSION);
    report_attention_forms(host);
  });
  backend.options = {fault_setting.option, reduction_setting.option};
  offer(backend, elementwise_kernels(), "elementwise", InPlace::yes);
  offer(backend, normalizing_kernels(), "rows", InPlace::yes);
  offer(backend, reducing_kernels(), "rows", InPlace::no);
  offer(backend, matmul_kernels(), "tiles", InPlace::no);
  offer(backend, conv_kernels(), "tiles", InPlace::no);
  offer(backend, attention_kernels(), "flash", InPlace::no);
  offer(backend, attention_grad_kernels(), "flash", InPlace::no);
  offer_fused_ops(backend);
}

}  // namespace
}  // namespace ulpgate::kernels::cuda

ULPGATE_PLUGIN(ULPGATE_BACKEND_NAME, backend) { ulpgate::kernels::cuda::define(backend); }
