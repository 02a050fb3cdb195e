// What cuDNN would ask the driver, for a GPU that is not there.
#include "cudnn_records.h"

namespace ulpgate::test {
namespace {

struct Model {
  int multiprocessors;
  int shared_bytes_a_block;
  int reserved_shared_bytes;
  int blocks_a_multiprocessor;
  int threads_a_multiprocessor;
  int l2_mebibytes;
  int clock_megahertz;
  int memory_megahertz;
};

// By compute capability: a T4, an A100, an H100 and a B200.
const std::map<int, Model> models = {{75, {40, 65536, 0, 16, 1024, 4, 1590, 5001}},
                                     {80, {108, 166912, 1024, 32, 2048, 40, 1410, 1593}},
                                     {90, {132, 232448, 1024, 32, 2048, 50, 1980, 2619}},
                                     {100, {148, 232448, 1024, 32, 2048, 126, 1965, 3996}}};

std::string json_of(int sm) {
  const Model& model = models.at(sm);
  const std::map<std::string, int> numbers = {
      {"deviceVer", 10 * sm},
      {"multiProcessorCount", model.multiprocessors},
      {"maxSharedMemoryPerBlockOptin", model.shared_bytes_a_block},
      {"reservedSharedMemoryPerBlock", model.reserved_shared_bytes},
      {"maxCtasPerSM", model.blocks_a_multiprocessor},
      {"maxThreadsPerSM", model.threads_a_multiprocessor},
      {"l2CacheSize", model.l2_mebibytes << 20},
      {"smClockRateKHz", 1000 * model.clock_megahertz},
      {"memClockRateKHz", 1000 * model.memory_megahertz}};
  std::string json = R"({"warpSize": 32, "maxSharedMemoryPerBlock": 49152,
      "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxThreadsPerBlock": 1024,
      "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
      "totalGlobalMem": 16000000000, "supportCoopLaunch": 1, "pciDeviceId": 0, "isTccDriver": 0,
      "cudaDeviceId": 0, "driverVer": 13000, "deviceName": "described")";
  for (const auto& [key, number] : numbers) json += ", \"" + key + "\": " + std::to_string(number);
  return json + "}";
}

}  // namespace

void* describe_gpu(int sm) {
  const std::string json = json_of(sm);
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

}  // namespace ulpgate::test
