// cuda-host's stand-in for the toolkit's header, which includes cuda_fp16.h too.
#pragma once

#include <cuda_fp16.h>

using __nv_bfloat16 = ulpgate::sdk::cuda_host::halves::Half<ulpgate::BFloat16>;
using __nv_bfloat162 = ulpgate::sdk::cuda_host::halves::Pair<ulpgate::BFloat16>;
using __nv_bfloat16_raw = ulpgate::sdk::cuda_host::halves::Raw<ulpgate::BFloat16>;
using __nv_bfloat162_raw = ulpgate::sdk::cuda_host::halves::RawPair<ulpgate::BFloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

ULPGATE_HALF_CONVERSIONS(bfloat16, __nv_bfloat16, __nv_bfloat162)

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
