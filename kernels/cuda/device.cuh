// What every kernel uses.
#pragma once

#include <cmath>
#include <ulpgate/cuda.hpp>

#include "cuda/kernels.h"
#include "cuda/space.h"

namespace ulpgate::kernels::cuda {

using sdk::gpu::launch;

constexpr int block_size = 256;

// Enough to fill a GPU. Every kernel loops over the work that is left.
inline unsigned blocks_for(int64_t pieces) { return std::min<int64_t>(pieces, 1024); }

// Calls `visit` with a value of the type in which kernels compute.
template <class Visit>
void with_accumulator(Type type, Visit visit) {
  type == Type::f64 ? visit(double{}) : visit(float{});
}

template <class Real>
__device__ __forceinline__ Real load(const Pointer& from, int64_t offset) {
  if constexpr (sizeof(Real) == sizeof(float)) {
    if (from.type == Type::f16) return static_cast<const __half*>(from.address)[offset];
    if (from.type == Type::bf16) return static_cast<const __nv_bfloat16*>(from.address)[offset];
  }
  return static_cast<const Real*>(from.address)[offset];
}

template <class Real>
__device__ __forceinline__ Real load_or(const Pointer& from, int64_t offset, Real absent) {
  return from.address != nullptr ? load<Real>(from, offset) : absent;
}

template <class Real>
__device__ __forceinline__ void store(const Pointer& to, int64_t offset, Real value) {
  if constexpr (sizeof(Real) == sizeof(float)) {
    if (to.type == Type::f16) {
      static_cast<__half*>(to.address)[offset] = __half(value);
      return;
    }
    if (to.type == Type::bf16) {
      static_cast<__nv_bfloat16*>(to.address)[offset] = __nv_bfloat16(value);
      return;
    }
  }
  static_cast<Real*>(to.address)[offset] = value;
}

}  // namespace ulpgate::kernels::cuda
