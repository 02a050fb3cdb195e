// Values that CUDA's documentation gives, at the edges where an imitation would go wrong.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <math_constants.h>

#include "check.cuh"

namespace cg = cooperative_groups;
using namespace std;

static_assert(alignof(float4) == 16 && alignof(float3) == 4 && alignof(short4) == 8);
static_assert(alignof(char2) == 2 && alignof(half2) == 4 && sizeof(__nv_bfloat162) == 4);

#ifdef ULPGATE_CUDA_HOST  // nvcc refuses it beside libstdc++ 12, from C++20 on
__device__ float lerp(float from, float to, float weight) { return from + weight * (to - from); }
#endif

__global__ void scalars_kernel(float nan, float tiny) {
  EXPECT(min(nan, 1.f) == 1 && max(1.f, nan) == 1 && min(-1, 2u) == 2 && abs(-1.5f) == 1.5f);
  EXPECT(__float2int_rn(2.5f) == 2 && __float2int_rd(-0.5f) == -1 && __float2int_rz(nan) == 0);
  EXPECT(__float2int_ru(3e9f) == INT_MAX && __float2uint_rn(-1) == 0);
  EXPECT(__fadd_ru(1, tiny) > 1 && __fadd_rn(1, tiny) == 1 && __fsub_rz(1, tiny) < 1);
  EXPECT(__int2float_rz(16777219) == 16777218 && __int2float_rn(16777219) == 16777220);
  EXPECT(__fmaf_rn(1 + 0x1p-12f, 1 - 0x1p-12f, -1) == -0x1p-24f);
  EXPECT(__saturatef(nan) == 0 && __saturatef(2) == 1 && __fdividef(0x1p127f, 0x1p127f) == 0);
  EXPECT(rsqrtf(0) == CUDART_INF_F && sinpif(1e9f) == 0 && cospif(1) == -1);
  EXPECT(__popc(0xf0f) == 8 && __clz(0) == 32 && __ffs(8) == 4 && __brev(3) == 0xc0000000);
  EXPECT(__byte_perm(0x33221100, 0x77665544, 0x0752) == 0x00775522);
  EXPECT(__funnelshift_l(0x80000000, 1, 33) == 3 && __umulhi(1u << 31, 6) == 3);
  EXPECT(__dp4a(int(0x01ff0203), 0x02020202, 1) == 11 && __vsubss4(0x8005, 0x0106) == 0x80ff);
}

SCENARIO(scalars) { scalars_kernel<<<1, 1>>>(NAN, 1e-10f); }

__global__ void halves_kernel(float nan) {
  using bf16 = __nv_bfloat16;
  half sum = 2048;
  sum += 1.f;
  EXPECT(float(sum) == 2048 && float(sum + half(3)) == 2052 && __hisinf(-sum * sum) == -1);
  // The product is a tie, which a double's sum with so small a number would still be.
  EXPECT(float(__hfma(bf16(1.5f), bf16(1.0234375f), bf16(1e-30f))) == 1.5390625f);
  EXPECT(float(__float2half_rz(1e9f)) == 65504 && float(__float2half_ru(1e-9f)) == 0x1p-24f);
  EXPECT(float(__float2bfloat16_rd(-1.001f)) == -1.0078125f && __half2int_rn(half(3.5f)) == 4);
  EXPECT(__hmax(half(nan), sum) == sum && __hisnan(__hmin_nan(sum, half(nan))));
  EXPECT(!__hne(half(nan), sum) && __hneu(half(nan), sum) && __half_as_ushort(half(nan)) == 0x7fff);

  EXPECT((unsigned char)half(300) == 255 && int(half(-2.75f)) == -2);

  const half2 pair = __floats2half2_rn(1, -2);
  EXPECT(__hfma2_relu(pair, __float2half2_rn(3), pair) == make_half2(4, 0));
  EXPECT(__hlt2_mask(pair, __lowhigh2highlow(pair)) == 0xffff0000);
  EXPECT(__high2float(__shfl_xor_sync(3, __float2bfloat162_rn(threadIdx.x), 1)) == 1 - threadIdx.x);

  EXPECT(float(__nv_fp8_e4m3(1e9f)) == 448 && float(__nv_fp8_e5m2(-CUDART_INF_F)) == -57344);
  EXPECT(__nv_cvt_float_to_fp8(500, __NV_NOSAT, __NV_E4M3) == 0x7f);
  EXPECT(__nv_fp8x4_e4m3(make_float4(1, 2, 3, 17)).operator float4().w == 16);
}

SCENARIO(halves) { halves_kernel<<<1, 2>>>(NAN); }

__global__ void votes_kernel() {
  const int lane = threadIdx.x % 32;
  const bool is_first_warp = threadIdx.x < 32;
  const unsigned present = is_first_warp ? ~0u : 0xff;
  EXPECT(__ballot_sync(present, lane % 2) == (0xaaaaaaaa & present));
  EXPECT(__any_sync(present, lane == 9) == is_first_warp);
  EXPECT(__all_sync(present, lane < 8) != is_first_warp);
  EXPECT(__match_any_sync(present, lane / 4) == 0xfu << lane / 4 * 4);
  EXPECT(__syncthreads_count(lane == 1) == 2 && __syncthreads_count(lane == 9) == 1);
  EXPECT(__syncthreads_or(threadIdx.x == 39) && !__syncthreads_and(threadIdx.x != 39));
#if __CUDA_ARCH__ >= 800
  EXPECT(__reduce_add_sync(present, lane) == (is_first_warp ? 496 : 28));
  EXPECT(__reduce_min_sync(present, lane - 3) == -3);
#endif
  if (lane < 3) {
    EXPECT(__activemask() == 7);
  } else {
    EXPECT(__activemask() == (present & ~7u));
  }
}

SCENARIO(votes) { votes_kernel<<<2, 40>>>(); }

__global__ void groups_kernel() {
  const cg::thread_block block = cg::this_thread_block();
  const cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
  const int rank = block.thread_rank(), in_tile = tile.thread_rank();
  EXPECT(rank == threadIdx.y * 16 + threadIdx.x && in_tile == rank % 8);
  EXPECT(tile.meta_group_rank() == rank / 8 && tile.meta_group_size() == 8);
  EXPECT(cg::reduce(tile, rank, cg::greater<int>()) == (rank | 7));
  EXPECT(cg::exclusive_scan(tile, 2) == 2 * in_tile && tile.ballot(in_tile > 5) == 0xc0);
  EXPECT(tile.shfl(make_float4(0, 0, 0, rank), 1).w == rank - in_tile + 1);
  EXPECT(cg::this_grid().thread_rank() == blockIdx.x * 64 + rank);
}

SCENARIO(groups) { groups_kernel<<<2, dim3(16, 4)>>>(); }

__global__ void atomics_kernel() {
  __shared__ unsigned up, down, bits;
  __shared__ int least;
  __shared__ half2 pair;
  if (threadIdx.x == 0) {
    up = down = bits = least = 0;
    pair = make_half2(0, 0);
  }
  __syncthreads();
  atomicInc(&up, 6);
  atomicDec(&down, 6);
  atomicXor(&bits, 1u << threadIdx.x % 32);
  atomicMin_block(&least, 5 - int(threadIdx.x));
  atomicAdd(&pair, make_half2(1, 2));
  __syncthreads();
  EXPECT(up == 40 % 7 && down == 2 && bits == ~0xffu && least == -34 && pair == make_half2(40, 80));
}

SCENARIO(atomics) { atomics_kernel<<<1, 40>>>(); }
