// cuDNN's graph interface. The real library always checks the tensors, the operations and the
// variant pack. The graph, its engines and their plans are made up here, unless STAND_IN_SM names a
// compute capability: then the real library plans for such a GPU, and only the kernels are ours.
#include <dlfcn.h>

#include <cstring>

#include "cudnn_records.h"

namespace {

using namespace ulpgate::test;
using Record = DescriptorRecord;

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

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

bool is_made_up(const Record& record) {
  return described_sm == nullptr && (record.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR ||
                                     record.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR ||
                                     record.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
}

// What cuDNN would ask the driver. The figures are those of an A100 and, from sm_90 on, an H100.
void* describe_gpu(int sm) {
  const std::string json =
      R"({"deviceVer": )" + std::to_string(10 * sm) +
      (sm < 90 ? R"(, "multiProcessorCount": 108, "maxSharedMemoryPerBlockOptin": 166912)"
               : R"(, "multiProcessorCount": 132, "maxSharedMemoryPerBlockOptin": 232448)") +
      R"(, "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "reservedSharedMemoryPerBlock": 1024,
      "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxCtasPerSM": 32,
      "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxBlockSize": [1024, 1024, 64],
      "maxGridSize": [2147483647, 65535, 65535], "totalGlobalMem": 80000000000,
      "l2CacheSize": 41943040, "smClockRateKHz": 1410000, "memClockRateKHz": 1593000,
      "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0, "cudaDeviceId": 0,
      "driverVer": 13000, "deviceName": "described"})";
  // The engines that compile their kernels want a driver, and the toolkit's stub of one will do.
  if (dlopen(ULPGATE_CUDA_DRIVER, RTLD_NOW) == nullptr) throw std::runtime_error(dlerror());
  void* gpu = nullptr;
  REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &gpu);
  REAL(cudnnBackendSetAttribute)
  (gpu, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json), json.data());
  if (REAL(cudnnBackendFinalize)(gpu) != CUDNN_STATUS_SUCCESS)
    throw std::runtime_error("cuDNN refuses the description of the GPU");
  return gpu;
}

// The heuristic and the plan take the description in place of a handle.
cudnnStatus_t finalize_for_described_gpu(void* descriptor, Key key) {
  static void* const gpu = describe_gpu(std::stoi(described_sm));
  const cudnnStatus_t status =
      REAL(cudnnBackendSetAttribute)(descriptor, key, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &gpu);
  return status == CUDNN_STATUS_SUCCESS ? REAL(cudnnBackendFinalize)(descriptor) : status;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are NVIDIA's names.
cudnnStatus_t cudnnCreate(cudnnHandle_t*) { return CUDNN_STATUS_SUCCESS; }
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
  if (is_made_up(record)) {
    return is_plan && engines[record.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engine].refuses
               ? CUDNN_STATUS_NOT_SUPPORTED
               : CUDNN_STATUS_SUCCESS;
  }
  if (is_plan) {
    const cudnnStatus_t status =
        finalize_for_described_gpu(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    // The last step loads the compiled kernel, which a stub of a driver cannot do.
    return status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER ? CUDNN_STATUS_SUCCESS : status;
  }
  if (record.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
    return finalize_for_described_gpu(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  return REAL(cudnnBackendFinalize)(descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(void* descriptor, Key key, cudnnBackendAttributeType_t kind,
                                       int64_t room, int64_t* count, void* values) {
  const Record& record = descriptor_records.at(descriptor);
  const auto given = [&](int64_t i) -> Record& {
    return descriptor_records.at(static_cast<void**>(values)[i]);
  };
  for (int64_t i = 0; key == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < room; ++i) {
    given(i).engine = i;
    given(i).graph = &record.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  }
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
