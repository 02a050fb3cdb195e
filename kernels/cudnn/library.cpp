#include "cudnn/library.h"

#include "common/types.h"

namespace ulpgate::kernels::cudnn {

void check(cudnnStatus_t status, const std::string& function) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
    throw std::bad_alloc();
  }
  const std::string message = function + " returned " + cudnnGetErrorString(status);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) throw sdk::Unsupported(message);
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  throw std::runtime_error(detail.front() == '\0' ? message : message + ": " + detail.data());
}

cudnnHandle_t handle(const sdk::Host& host) {
  static cudnnHandle_t created = nullptr;
  if (created == nullptr) {
    ULPGATE_CUDNN(cudnnCreate, &created);
    ULPGATE_CUDNN(cudnnSetStream, created, static_cast<cudaStream_t>(host.stream()));
  }
  return created;
}

cudnnDataType_t data_type(Type type) {
  static const std::map<Type, cudnnDataType_t> names = {{Type::f64, CUDNN_DATA_DOUBLE},
                                                        {Type::f32, CUDNN_DATA_FLOAT},
                                                        {Type::f16, CUDNN_DATA_HALF},
                                                        {Type::bf16, CUDNN_DATA_BFLOAT16},
                                                        {Type::i32, CUDNN_DATA_INT32}};
  return library_type(names, type);
}

void report_version(const sdk::Host& host) {
  const size_t version = cudnnGetVersion();
  host.report("library", "cuDNN");
  host.report("version", std::to_string(version / 10000) + "." +
                             std::to_string(version / 100 % 100) + "." +
                             std::to_string(version % 100));
}

}  // namespace ulpgate::kernels::cudnn
