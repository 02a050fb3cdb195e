#pragma once

#include <elf.h>

#include <array>

#include "architecture/description.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ulpgate::x86_64 {

struct Registers {
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;
  uint32_t d = 0;
};

// Those whose registers the operating system must save too.
struct VectorUnits {
  bool sse41 = false;
  bool avx = false;
  bool avx2 = false;
  bool avx512 = false;
};

#ifdef __x86_64__

inline Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Registers found;
  __get_cpuid_count(leaf, subleaf, &found.a, &found.b, &found.c, &found.d);
  return found;
}

inline VectorUnits vector_units() {
  return {__builtin_cpu_supports("sse4.1") != 0, __builtin_cpu_supports("avx") != 0,
          __builtin_cpu_supports("avx2") != 0,
          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
              __builtin_cpu_supports("avx512dq")};
}

#else

inline Registers cpuid(uint32_t /*leaf*/, uint32_t /*subleaf*/ = 0) { return {}; }
inline VectorUnits vector_units() { return {}; }

#endif

// Virtual machines often have a generic brand, so the family and model are added.
inline std::string cpu_name() {
  const std::array brand = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), Registers()};
  std::string name = reinterpret_cast<const char*>(brand.data());
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  const uint32_t signature = cpuid(1).a;
  const uint32_t family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const uint32_t model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  return name + " (family " + std::to_string(family) + ", model " + std::to_string(model) + ")";
}

inline std::vector<Isa> ladder() {
  const auto bit = [](uint32_t word, int position) { return (word >> position & 1) != 0; };
  const auto [sse41, avx, avx2, avx512] = vector_units();
  const Registers features = cpuid(7);
  const Registers more = cpuid(7, 1);
  const bool amx = avx512 && bit(features.d, 22);
  const bool avx10_2 = avx512 && bit(more.d, 19) && (cpuid(0x24).b & 0xff) >= 2;
  // clang-format off
  return {
      {"sse41", sse41, {{"SSE41"}, 0x1}, {"Nehalem"}, "default", "SSE4_2"},
      {"avx", avx, {{"AVX"}, 0x3}, {"Sandybridge"}, "default", "SSE4_2"},
      {"avx2", avx2, {{"AVX2"}, 0x7}, {"Haswell", "Zen"}, "avx2", "AVX2"},
      {"avx2_vnni", avx2 && bit(more.a, 4), {{"AVX2_VNNI"}, 0xf, 0x407}, {}, "avx2", "AVX2_E1"},
      {"avx2_vnni_2", avx2 && bit(more.d, 4) && bit(more.d, 5),
       {{"AVX2_VNNI_2"}, 0x1f}, {}, "avx2", "AVX2_E1"},
      {"avx512", avx512, {{"AVX512_CORE"}, 0x27}, {"SkylakeX"}, "avx512", "AVX512"},
      {"avx512_vnni", avx512 && bit(features.c, 11),
       {{"AVX512_CORE_VNNI"}, 0x67}, {}, "avx512", "AVX512_E1"},
      {"avx512_bf16", avx512 && bit(more.a, 5),
       {{"AVX512_CORE_BF16"}, 0xe7}, {"Cooperlake"}, "avx512", "AVX512_E3"},
      {"avx512_fp16", avx512 && bit(features.d, 23),
       {{"AVX512_CORE_FP16", "AVX10_1_512"}, 0x1ef}, {}, "avx512", "AVX512_E3"},
      {"amx", amx,
       {{"AVX512_CORE_AMX", "AVX10_1_512_AMX"}, 0xfef, 0x3e7}, {"SapphireRapids"}, "avx512", "AVX512_E4"},
      {"amx_fp16", amx && bit(more.a, 21),
       {{"AVX512_CORE_AMX_FP16", "AVX10_1_512_AMX_FP16"}, 0x1fef}, {}, "avx512", "AVX512_E5"},
      {"avx10_2", avx10_2, {{"AVX10_2", "AVX10_2_512"}, 0x201ff}},
      {"avx10_2_amx", avx10_2 && amx, {{"AVX10_2_AMX_2", "AVX10_2_512_AMX_2"}, 0x22fff}}};
  // clang-format on
}

// QEMU would otherwise warn of each feature of the model that it does not emulate.
inline std::string cpu_option(const std::string& model) { return model + ",check=off"; }

inline Architecture description() {
  return {.name = "x86_64",
          .elf_machine = EM_X86_64,
          .isas = ladder(),
          .common_isas = {"avx2", "sse41"},
          .cpu_name = cpu_name,
          .emulator = {.program = "qemu-x86_64",
                       .models = {"*"},
                       .cpu_option = cpu_option,
                       .controls = {"Haswell", "EPYC-Rome"},
                       .loads_masked_lanes = true}};
}

}  // namespace ulpgate::x86_64
