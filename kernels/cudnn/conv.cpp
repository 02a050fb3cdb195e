// Convolutions through the graph interface, whose engines say what arithmetic they use.
#include "cuda/capability.h"
#include "cuda/kernels.h"
#include "cudnn/plan.h"

namespace ulpgate::kernels::cudnn {
namespace {

struct Direction {
  const char* name;
  cudnnBackendDescriptorType_t operation;
  std::array<Descriptor::Key, 3> tensors;  // by role
  Descriptor::Key convolution;
  Descriptor::Key alpha;
  Descriptor::Key beta;
};

// By the role of the result.
constexpr std::array<Direction, 3> directions = {
    {{"backward_data",
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
     {"forward",
      CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
       CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W},
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
     {"backward_filter",
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
       CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW},
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}}};

const Sizes tensor_ids = {1, 2, 3};  // by role

Descriptor describe_windows(const ConvolutionArguments& arguments, Type type) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           data_type(cuda::accumulator_of(type)))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Sizes{std::ssize(arguments.strides)})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, arguments.pads_before)
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, arguments.pads_after)
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, arguments.dilations)
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, arguments.strides)
      .finalized();
}

Descriptor describe_operation(const ConvolutionArguments& arguments, Type type) {
  const Direction& direction = directions[arguments.result];
  const Descriptor::Kind real = type == Type::f64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
  Descriptor operation(direction.operation);
  for (size_t role = 0; role < tensor_ids.size(); ++role) {
    operation.set(
        direction.tensors[role],
        describe_tensor(arguments.layouts[role], data_type(type), tensor_ids[role]).finalized());
  }
  return operation.set(direction.convolution, describe_windows(arguments, type))
      .set(direction.alpha, real, 1, cuda::scaling(type, true))
      .set(direction.beta, real, 1, cuda::scaling(type, false))
      .finalized();
}

Plan plan_for(const ConvolutionArguments& arguments, Type type, Math math, bool deterministic) {
  const auto allowed = [&](const Notes& notes) {
    return arithmetic_of(notes, arguments, type, math);
  };
  return {{describe_operation(arguments, type)}, allowed, deterministic};
}

// No plan is needed if a tensor is empty.
std::optional<Plan> choose_plan(const Call& call, const Convolution& convolution) {
  const Math math = cuda::math_of(call);
  cuda::require_gpu_for(call.type(), math);
  for (const Array& array : convolution.arrays) {
    if (array.layout.count() == 0) return std::nullopt;
  }
  Plan plan = plan_for(to_arguments(convolution), call.type(), math, call.deterministic());
  plan.declare(call);
  return plan;
}

void execute(const Call& call, const std::optional<Plan>& plan, const Convolution& convolution) {
  if (!plan) return cuda::copy({}, convolution.arrays[convolution.result]);
  Addresses addresses;
  for (size_t role = 0; role < tensor_ids.size(); ++role)
    addresses[tensor_ids[role]] = convolution.arrays[role].data.address;
  plan->execute(call, addresses);
}

bool adds_bias(const Call& call) { return call.has_output("y") && call.has_input("bias"); }

void run(const Call& call, const std::vector<std::optional<Plan>>& plans) {
  const std::vector<Convolution> convolutions = cuda::convolutions_of(call);
  for (size_t i = 0; i < plans.size(); ++i) execute(call, plans[i], convolutions[i]);
  const int rank = call.input("x").rank();
  if (adds_bias(call)) {
    const Array y = Array::of(call.output());
    cuda::add(y, cuda::by_channel(call.input("bias"), rank), y);
  }
  if (call.has_output("dbias")) {
    cuda::sum(call, Array::of(call.input("dy")), cuda::by_channel(call.output("dbias"), rank));
  }
}

}  // namespace

void plan_trial_convolution() try {
  const Layout image = Layout::dense({1, 8, 8, 8});
  const Sizes ones = {1, 1};
  const Sizes zeros = {0, 0};
  plan_for(
      {Convolution::narrow, {image, image, Layout::dense({8, 8, 1, 1})}, ones, ones, zeros, zeros},
      Type::f32, Math::standard, false);
} catch (const sdk::Unsupported&) {
  throw sdk::Unsupported("it has no engine for a plain convolution on " + cuda::sm_name() +
                         "; it may not know that GPU, or lack one of its libcudnn_*.so files");
}

sdk::Kernel plan_convolution(const Call& call) {
  std::vector<std::optional<Plan>> plans;
  std::string names;
  for (const Convolution& convolution : cuda::convolutions_of(call)) {
    const std::optional<Plan>& plan = plans.emplace_back(choose_plan(call, convolution));
    if (!names.empty()) names += "+";
    names += plan ? directions[convolution.result].name + (":" + plan->engine()) : "empty";
  }
  call.report("implementation", names);
  if (adds_bias(call) && cuda::is_narrow(call.type())) {
    call.report("arithmetic", R"({"intermediates": ")" + name_of(call.type()) + R"("})");
  }
  return [plans](const Call& now) { run(now, plans); };
}

}  // namespace ulpgate::kernels::cudnn
