// Kernels as optimised libraries write them: a relu whose threads all use the host at once, a tanh
// whose OpenMP threads leave flush-to-zero on, and an add with masked loads, of AVX2 or SVE.
#include <atomic>
#include <thread>
#include <ulpgate/plugin.hpp>

#include "flush_to_zero.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

// NOLINTNEXTLINE(readability-identifier-naming): what `#pragma omp parallel` compiles to.
extern "C" void GOMP_parallel(void (*work)(void*), void* data, unsigned threads, unsigned flags);

namespace {

using namespace ulpgate::sdk;

void relu(const Call& call) {
  std::vector<std::jthread> threads(4);
  for (int64_t part = 0; part < std::ssize(threads); ++part) {
    threads[part] = std::jthread([&call, part] {
      for (int64_t i = part; i < call.output().count(); i += 4) {
        call.report("implementation", "threads");
        float* scratch = call.allocate<float>(1);
        *scratch = std::max(call.input("x").data<float>()[i], 0.F);
        call.output().data<float>()[i] = *scratch;
      }
    });
  }
}

void hyperbolic_tangent(const Call& call) {
  static std::atomic<std::thread::id> caller;
  caller = std::this_thread::get_id();
  GOMP_parallel(
      [](void*) {
        if (std::this_thread::get_id() != caller) flush_to_zero();
      },
      nullptr, 0, 0);
  for (int64_t i = 0; i < call.output().count(); ++i)
    call.output().data<float>()[i] = std::tanh(call.input("x").data<float>()[i]);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void masked_add(const Call& call) {
  for (int i = 0; i < call.output().count(); i += 3) {
    const __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(std::min<int>(3, call.output().count() - i)),
                           _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    const __m256 sum = _mm256_add_ps(_mm256_maskload_ps(call.input("a").data<float>() + i, mask),
                                     _mm256_maskload_ps(call.input("b").data<float>() + i, mask));
    _mm256_maskstore_ps(call.output().data<float>() + i, mask, sum);
  }
}
#else
void masked_add(const Call& call) {
  for (int64_t i = 0; i < call.output().count(); i += 3) {
    asm volatile(
        ".arch_extension sve\n"
        "whilelt p0.s, xzr, %3\n"
        "ld1w z0.s, p0/z, [%0]\n"
        "ld1w z1.s, p0/z, [%1]\n"
        "fadd z0.s, z0.s, z1.s\n"
        "st1w z0.s, p0, [%2]"
        :
        : "r"(call.input("a").data<float>() + i), "r"(call.input("b").data<float>() + i),
          "r"(call.output().data<float>() + i), "r"(std::min<int64_t>(3, call.output().count() - i))
        : "v0", "v1", "cc", "memory");
  }
}
#endif

}  // namespace

ULPGATE_PLUGIN("threaded", backend) {
  backend.kernel("relu", {Type::f32}, relu);
  backend.kernel("tanh", {Type::f32}, hyperbolic_tangent);
  backend.kernel("add", {Type::f32}, masked_add);
}
