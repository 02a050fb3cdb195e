// cuDNN's graph interface. The real library always checks the tensors, the operations and the
// variant pack. The graph, its engines and their plans are made up here, unless STAND_IN_SM names a
// compute capability: then the real library plans for such a GPU, and only the kernels are ours.
// With STAND_IN_NOTES too, nothing is computed, and that file gets the notes of each planned
// engine.
#include <cstring>
#include <fstream>

#include "cudnn_records.h"
#include "pretence.h"

namespace {

using namespace ulpgate::test;
using Record = DescriptorRecord;

struct Engine {
  std::vector<cudnnBackendNumericalNote_t> notes;
  bool refuses = false;
};

// In the heuristic's order.
const std::vector<Engine> engines = {
    {{CUDNN_NUMERICAL_NOTE_FFT}},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}},
    {{}, true},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
    {{}}};

const char* const described_sm = std::getenv("STAND_IN_SM");
const char* const notes_file = std::getenv("STAND_IN_NOTES");

bool is_made_up(const Record& record) {
  return described_sm == nullptr && (record.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
                                     record.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
                                     record.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
}

cudnnStatus_t finalize_made_up_plan(const Record& plan) {
  const Record& configuration = plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  if (engines[configuration.engine].refuses) return CUDNN_STATUS_NOT_SUPPORTED;
  const bool fused = (*configuration.graph)[CUDNN_ATTR_OPERATIONGRAPH_OPS].size() > 1;
  return status_of<cudnnStatus_t>(fused ? "fused_plan" : "convolution_plan");
}

// The heuristic and the plan take the description in place of a handle.
cudnnStatus_t finalize_for_described_gpu(void* descriptor, Key key) {
  static void* const gpu = describe_gpu(pretended_sm());
  const cudnnStatus_t status =
      REAL(cudnnBackendSetAttribute)(descriptor, key, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &gpu);
  return status == CUDNN_STATUS_SUCCESS ? REAL(cudnnBackendFinalize)(descriptor) : status;
}

const std::vector<std::string> note_names = {"tensor_core",
                                             "down_convert_inputs",
                                             "reduced_precision_reduction",
                                             "fft",
                                             "nondeterministic",
                                             "winograd",
                                             "tile_4x4",
                                             "tile_6x6",
                                             "tile_13x13",
                                             "strict_nan_propagation"};

std::string name_of_operation(cudnnBackendDescriptorType_t type) {
  if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) return "forward";
  if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) return "backward_data";
  if (type == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR)
    return "backward_filter";
  return "fused";
}

// A line such as "forward:engine7 tensor_core", straight from the library.
void write_notes(const Record& plan) {
  const Record& configuration = plan.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const auto get = REAL(cudnnBackendGetAttribute);
  int64_t count = 0;
  int64_t number = 0;
  std::vector<cudnnBackendNumericalNote_t> notes(CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  get(configuration.real_engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &count,
      &number);
  get(configuration.real_engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
      std::ssize(notes), &count, notes.data());
  std::ofstream file(notes_file, std::ios::app);
  file << name_of_operation(configuration.graph->part(CUDNN_ATTR_OPERATIONGRAPH_OPS).type)
       << ":engine" << number;
  for (int64_t i = 0; i < count; ++i) file << ' ' << note_names.at(notes[i]);
  file << '\n';
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cudnnStatus_t cudnnCreate(cudnnHandle_t*) { return status_of<cudnnStatus_t>("cudnnCreate"); }
cudnnStatus_t cudnnSetStream(cudnnHandle_t, cudaStream_t) { return CUDNN_STATUS_SUCCESS; }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type, void** created) {
  const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, created);
  descriptor_records.insert_or_assign(*created, Record{type});
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(void* descriptor) {
  descriptor_records.erase(descriptor);
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(void* descriptor, Key key, cudnnBackendAttributeType_t kind,
                                       int64_t count, const void* values) {
  Record& record = descriptor_records.at(descriptor);
  const bool wide = kind == CUDNN_TYPE_INT64 || kind == CUDNN_TYPE_VOID_PTR ||
                    kind == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const int64_t bytes = wide ? 8 : (kind == CUDNN_TYPE_BOOLEAN ? 1 : 4);
  std::memcpy((record.attributes[key] = Sizes(count)).data(), values, count * bytes);
  if (is_made_up(record) || kind == CUDNN_TYPE_HANDLE) return CUDNN_STATUS_SUCCESS;
  return REAL(cudnnBackendSetAttribute)(descriptor, key, kind, count, values);
}

cudnnStatus_t cudnnBackendFinalize(void* descriptor) {
  const Record& record = descriptor_records.at(descriptor);
  const bool is_plan = record.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
  if (is_made_up(record)) return is_plan ? finalize_made_up_plan(record) : CUDNN_STATUS_SUCCESS;
  if (is_plan) {
    const cudnnStatus_t status =
        finalize_for_described_gpu(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    // The last step loads the compiled kernel, which a stub of a driver cannot do.
    if (status != CUDNN_STATUS_SUCCESS && status != CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER)
      return status;
    if (notes_file != nullptr) write_notes(record);
    return CUDNN_STATUS_SUCCESS;
  }
  if (record.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
    return finalize_for_described_gpu(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return REAL(cudnnBackendFinalize)(descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(void* descriptor, Key key, cudnnBackendAttributeType_t kind,
                                       int64_t room, int64_t* count, void* values) {
  Record& record = descriptor_records.at(descriptor);
  const auto given = [&](int64_t i) -> Record& {
    return descriptor_records.at(static_cast<void**>(values)[i]);
  };
  for (int64_t i = 0; key == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; ++i) {
    given(i).engine = i;
    given(i).graph = &record.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  }
  if (key == CUDNN_ATTR_ENGINECFG_ENGINE) record.real_engine = *static_cast<void**>(values);
  if (described_sm != nullptr && key != CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
    return REAL(cudnnBackendGetAttribute)(descriptor, key, kind, room, count, values);
  *count = 1;
  if (key == CUDNN_ATTR_ENGINEHEUR_RESULTS) {
    *count = std::ssize(engines);
  } else if (key == CUDNN_ATTR_ENGINECFG_ENGINE) {
    given(0).engine = record.engine;
  } else if (key == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
    *count = std::ssize(engines[record.engine].notes);
    std::ranges::copy(engines[record.engine].notes,
                      static_cast<cudnnBackendNumericalNote_t*>(values));
  } else {
    *static_cast<int64_t*>(values) = key == CUDNN_ATTR_ENGINE_GLOBAL_INDEX ? record.engine : 1000;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t, void* plan, void* pack) {
  if (notes_file != nullptr) return CUDNN_STATUS_NOT_SUPPORTED;
  const Record& configuration =
      descriptor_records.at(plan).part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Record& graph = *configuration.graph;
  if (graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].size() > 1) {
    run_fused(graph, descriptor_records.at(pack));
  } else {
    run_convolution(graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS), descriptor_records.at(pack),
                    described_sm == nullptr && !engines[configuration.engine].notes.empty());
  }
  return CUDNN_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
