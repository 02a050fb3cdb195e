// Convolutions through the graph interface, whose engines say what arithmetic they use.
#include "cuda/kernels.h"
#include "cudnn/descriptor.h"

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

Descriptor describe_tensor(const Layout& layout, Type type, int64_t id) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(type))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Sizes{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Sizes{32})
      .finalized();
}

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

Descriptor describe_graph(const Call& call, const ConvolutionArguments& arguments) {
  const Type type = call.type();
  const Direction& direction = directions[arguments.result];
  const Descriptor::Kind real = type == Type::f64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
  Descriptor operation(direction.operation);
  for (size_t role = 0; role < tensor_ids.size(); ++role) {
    operation.set(direction.tensors[role],
                  describe_tensor(arguments.layouts[role], type, tensor_ids[role]));
  }
  operation.set(direction.convolution, describe_windows(arguments, type))
      .set(direction.alpha, real, 1, cuda::scaling(type, true))
      .set(direction.beta, real, 1, cuda::scaling(type, false));
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalized())
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle(call))
      .finalized();
}

// The best first.
std::vector<Descriptor> configurations(const Descriptor& graph, cudnnBackendHeurMode_t mode) try {
  const Descriptor heuristic = Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                   .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                   .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                                   .finalized();
  return heuristic.descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                               heuristic.count_of_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS));
} catch (const sdk::Unsupported&) {
  return {};
}

Notes notes_of(const Descriptor& engine) {
  const auto notes =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  const auto has = [&](auto note) { return std::ranges::count(notes, note) > 0; };
  const int side = has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6)   ? 6
                   : has(CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_4x4) ? 4
                                                                 : 0;
  return {has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE),
          has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
              has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION) ||
              has(CUDNN_NUMERICAL_NOTE_FFT) || (has(CUDNN_NUMERICAL_NOTE_WINOGRAD) && side == 0),
          side};
}

struct Plan {
  std::string name;
  std::optional<Descriptor> descriptor = {};  // none if a tensor is empty
};

Plan choose_plan(const Call& call, const Convolution& convolution) {
  const Math math = cuda::math_of(call);
  for (const Array& array : convolution.arrays) {
    if (array.layout.count() == 0) return {"empty"};
  }
  const ConvolutionArguments arguments = to_arguments(convolution);
  const Descriptor graph = describe_graph(call, arguments);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : configurations(graph, mode)) {
      const Descriptor engine =
          configuration.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
              .at(0);
      const auto arithmetic = arithmetic_of(notes_of(engine), arguments, call.type(), math);
      if (!arithmetic) continue;
      Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle(call))
          .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
      // The heuristic also offers engines that then refuse.
      if (cudnnBackendFinalize(plan.raw()) != CUDNN_STATUS_SUCCESS) continue;
      call.report("arithmetic", *arithmetic);
      return {directions[arguments.result].name +
                  (":engine" + std::to_string(engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX))),
              plan};
    }
  }
  throw sdk::Unsupported("cuDNN has no engine for it whose arithmetic is allowed");
}

void execute(const Call& call, const Plan& plan, const Convolution& convolution) {
  if (!plan.descriptor) return cuda::copy({}, convolution.arrays[convolution.result]);
  std::vector<void*> addresses;
  addresses.reserve(convolution.arrays.size());
  for (const Array& array : convolution.arrays) addresses.push_back(array.data.address);
  void* workspace =
      cuda::workspace(call, plan.descriptor->number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  const Descriptor pack =
      Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses.size(),
               addresses.data())
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, tensor_ids)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .finalized();
  ULPGATE_CUDNN(cudnnBackendExecute, handle(call), plan.descriptor->raw(), pack.raw());
}

bool adds_bias(const Call& call) { return call.has_output("y") && call.has_input("bias"); }

void run(const Call& call, const std::vector<Plan>& plans) {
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

sdk::Kernel plan_convolution(const Call& call) {
  std::vector<Plan> plans;
  std::string names;
  for (const Convolution& convolution : cuda::convolutions_of(call)) {
    plans.push_back(choose_plan(call, convolution));
    names += (names.empty() ? "" : "+") + plans.back().name;
  }
  call.report("implementation", names);
  if (adds_bias(call) && cuda::is_narrow(call.type())) {
    call.report("arithmetic", R"({"intermediates": ")" + name_of(call.type()) + R"("})");
  }
  return [plans](const Call& now) { run(now, plans); };
}

}  // namespace ulpgate::kernels::cudnn
