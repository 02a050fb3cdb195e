#include "worker/child/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace ulpgate {
namespace {

#ifdef __x86_64__

struct Registers {
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;
  uint32_t d = 0;
};

Registers cpuid(uint32_t leaf, uint32_t subleaf = 0) {
  Registers found;
  __get_cpuid_count(leaf, subleaf, &found.a, &found.b, &found.c, &found.d);
  return found;
}

bool bit(uint32_t word, int position) { return (word >> position & 1) != 0; }

// Virtual machines often have a generic brand, so the family and model are added.
std::string cpu_model() {
  const std::array brand = {cpuid(0x80000002), cpuid(0x80000003), cpuid(0x80000004), Registers()};
  std::string name = reinterpret_cast<const char*>(brand.data());
  name.erase(name.find_last_not_of(' ') + 1).erase(0, name.find_first_not_of(' '));
  const uint32_t signature = cpuid(1).a;
  const uint32_t family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  const uint32_t model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  return name + " (family " + std::to_string(family) + ", model " + std::to_string(model) + ")";
}

#else

std::string cpu_model() { return "unknown"; }

#endif

std::string cache_size(int which) { return std::to_string(sysconf(which) / 1024) + "K"; }

}  // namespace

std::vector<std::string> usable_isas() {
  std::vector<std::string> names = {"generic"};
#ifdef __x86_64__
  // The built-in also asks whether the operating system saves the registers.
  const bool avx2 = __builtin_cpu_supports("avx2");
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq");
  const Registers features = cpuid(7);
  const Registers more = cpuid(7, 1);
  const bool amx = avx512 && bit(features.d, 22);
  const bool avx10_2 = avx512 && bit(more.d, 19) && (cpuid(0x24).b & 0xff) >= 2;
  const std::vector<std::pair<const char*, bool>> ladder = {
      {"sse41", __builtin_cpu_supports("sse4.1")},
      {"avx", __builtin_cpu_supports("avx")},
      {"avx2", avx2},
      {"avx2_vnni", avx2 && bit(more.a, 4)},
      {"avx2_vnni_2", avx2 && bit(more.d, 4) && bit(more.d, 5)},
      {"avx512", avx512},
      {"avx512_vnni", avx512 && bit(features.c, 11)},
      {"avx512_bf16", avx512 && bit(more.a, 5)},
      {"avx512_fp16", avx512 && bit(features.d, 23)},
      {"amx", amx},
      {"amx_fp16", amx && bit(more.a, 21)},
      {"avx10_2", avx10_2},
      {"avx10_2_amx", avx10_2 && amx}};
  for (const auto& [name, usable] : ladder) {
    if (usable) names.emplace_back(name);
  }
#endif
  return names;
}

void report_machine(Reply& reply) {
  utsname system{};
  uname(&system);
  reply.facts.emplace_back("arch", system.machine);
  reply.facts.emplace_back("cpu", cpu_model());
  reply.facts.emplace_back("caches", "L1 " + cache_size(_SC_LEVEL1_DCACHE_SIZE) + ", L2 " +
                                         cache_size(_SC_LEVEL2_CACHE_SIZE) + ", L3 " +
                                         cache_size(_SC_LEVEL3_CACHE_SIZE));
  reply.facts.emplace_back("isa", usable_isas().back());
}

}  // namespace ulpgate
