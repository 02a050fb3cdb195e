#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {
namespace {

__global__ void fill_integers(int32_t* to, int64_t count, int32_t value) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = value;
}

}  // namespace

Array repeated(const sdk::Host& host, int32_t value, int64_t count) {
  Array array = scratch(host, Type::i32, {count});
  launch(fill_integers, 1, block_size, static_cast<int32_t*>(array.data.address), count, value);
  return array;
}

}  // namespace ulpgate::kernels::cuda
