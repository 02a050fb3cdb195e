#include "cudnn/plan.h"

#include "cuda/capability.h"

namespace ulpgate::kernels::cudnn {
namespace {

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
          side, has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)};
}

// The heuristic also offers engines that then find the problem unfit for them.
bool declines(cudnnStatus_t status) {
  return is_unsupported_problem(status) || CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM;
}

}  // namespace

Plan::Plan(const std::vector<Descriptor>& operations, const ArithmeticOf& arithmetic_of,
           bool deterministic) {
  const Descriptor graph = Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
                               .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
                               .finalized();
  bool passed_over = false;
  cudnnStatus_t trouble = CUDNN_STATUS_SUCCESS;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : configurations(graph, mode)) {
      const Descriptor engine =
          configuration.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
              .at(0);
      const Notes notes = notes_of(engine);
      const auto arithmetic = arithmetic_of(notes);
      if (!arithmetic || (deterministic && notes.nondeterministic)) {
        passed_over = true;
        continue;
      }
      descriptor_ = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
                        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
                        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
      const cudnnStatus_t status = cudnnBackendFinalize(descriptor_.raw());
      if (status == CUDNN_STATUS_SUCCESS) {
        engine_ = "engine" + std::to_string(engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
        arithmetic_ = *arithmetic;
        nondeterministic_ = notes.nondeterministic;
        return;
      }
      if (!declines(status)) trouble = status;
    }
  }
  // A missing library or a failed compilation must not pass for a skip.
  check(trouble, "building a plan");
  const std::string kind = deterministic && passed_over ? "deterministic engine" : "engine";
  throw sdk::Unsupported("cuDNN has no " + kind + " for it on " + cuda::sm_name() +
                         (passed_over ? " whose arithmetic is allowed" : ""));
}

void Plan::declare(const sdk::Host& host) const {
  host.report("arithmetic", arithmetic_);
  if (nondeterministic_) host.report("nondeterministic", engine_);
}

void Plan::execute(const Call& call, const Addresses& addresses) const {
  Sizes ids;
  std::vector<const void*> pointers;
  for (const auto& [id, address] : addresses) {
    ids.push_back(id);
    pointers.push_back(address);
  }
  void* workspace =
      cuda::workspace(call, descriptor_.number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
  const Descriptor pack =
      Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(),
               pointers.data())
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
          .finalized();
  ULPGATE_CUDNN(cudnnBackendExecute, handle, descriptor_.raw(), pack.raw());
}

}  // namespace ulpgate::kernels::cudnn
