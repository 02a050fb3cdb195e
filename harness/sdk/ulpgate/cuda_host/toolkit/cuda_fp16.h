// cuda-host's stand-in for the toolkit's header.
#pragma once

#include <ulpgate/cuda_host/half_pair.hpp>

using __half = ulpgate::sdk::cuda_host::halves::Half<ulpgate::Float16>;
using __half2 = ulpgate::sdk::cuda_host::halves::Pair<ulpgate::Float16>;
using __half_raw = ulpgate::sdk::cuda_host::halves::Raw<ulpgate::Float16>;
using __half2_raw = ulpgate::sdk::cuda_host::halves::RawPair<ulpgate::Float16>;
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

ULPGATE_HALF_CONVERSIONS(half, __half, __half2)

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
