#include "cudnn/library.h"

#include "common/types.h"

namespace ulpgate::kernels::cudnn {

bool is_unsupported_problem(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED &&
         status != CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER &&
         status != CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART &&
         status != CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING &&
         status != CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE;
}

void check(cudnnStatus_t status, const std::string& function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw std::bad_alloc();
  }
  const std::string message = function + " returned " + cudnnGetErrorString(status);
  if (is_unsupported_problem(status)) throw sdk::Unsupported(message);
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  throw std::runtime_error(detail.front() == '\0' ? message : message + ": " + detail.data());
}

cudnnDataType_t data_type(Type type) {
  static const std::map<Type, cudnnDataType_t> names = {{Type::f64, CUDNN_DATA_DOUBLE},
                                                        {Type::f32, CUDNN_DATA_FLOAT},
                                                        {Type::f16, CUDNN_DATA_HALF},
                                                        {Type::bf16, CUDNN_DATA_BFLOAT16},
                                                        {Type::i32, CUDNN_DATA_INT32}};
  return library_type(names, type);
}

void open_library(const sdk::Host& host, void* stream) {
  const size_t number = cudnnGetVersion();
  const std::string version = std::to_string(number / 10000) + "." +
                              std::to_string(number / 100 % 100) + "." +
                              std::to_string(number % 100);
  try {
    ULPGATE_CUDNN(cudnnCreate, &handle);
    ULPGATE_CUDNN(cudnnSetStream, handle, static_cast<cudaStream_t>(stream));
    // cuDNN loads its parts only when they are first used.
    check(cudnnOpsVersionCheck(), "cudnnOpsVersionCheck");
    plan_trial_convolution();
  } catch (const std::exception& error) {
    throw sdk::Unsupported("cuDNN " + version + " does not work on this GPU: " + error.what());
  }
  host.report("library", "cuDNN");
  host.report("version", version);
}

}  // namespace ulpgate::kernels::cudnn
