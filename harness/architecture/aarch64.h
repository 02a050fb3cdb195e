// Linux tells an Arm CPU's features through the auxiliary vector, and lets any program read its
// identity register. cpu_features and cpuinfo would read /proc/cpuinfo, which QEMU leaves the
// host's.
#pragma once

#include <elf.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "architecture/description.h"

namespace ulpgate::aarch64 {

#ifdef __aarch64__

inline bool has_neon() { return (getauxval(AT_HWCAP) & HWCAP_ASIMD) != 0; }

inline uint64_t identity_register() {
  uint64_t midr = 0;
  if ((getauxval(AT_HWCAP) & HWCAP_CPUID) != 0) asm volatile("mrs %0, midr_el1" : "=r"(midr));
  return midr;
}

#else

inline bool has_neon() { return false; }
inline uint64_t identity_register() { return 0; }

#endif

// Zero without SVE.
inline int sve_bytes() { return std::max(prctl(PR_SVE_GET_VL), 0) & PR_SVE_VL_LEN_MASK; }

// Cores may be of two kinds, and a fingerprint must not depend on which one the worker met.
inline uint64_t identity_of_first_core() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return identity_register();
  int core = 0;
  while (!CPU_ISSET(core, &allowed)) ++core;
  cpu_set_t first = {};
  CPU_SET(core, &first);
  sched_setaffinity(0, sizeof first, &first);
  const uint64_t midr = identity_register();
  sched_setaffinity(0, sizeof allowed, &allowed);
  return midr;
}

struct Part {
  unsigned implementer;
  unsigned number;
  const char* name;
  const char* model = nullptr;  // QEMU 7.2's
};

// A name is part of a fingerprint: a new one makes that CPU another machine to its baselines.
constexpr auto parts = std::to_array<Part>({{0x41, 0xd03, "Cortex-A53", "cortex-a53"},
                                            {0x41, 0xd05, "Cortex-A55"},
                                            {0x41, 0xd07, "Cortex-A57", "cortex-a57"},
                                            {0x41, 0xd08, "Cortex-A72", "cortex-a72"},
                                            {0x41, 0xd0b, "Cortex-A76", "cortex-a76"},
                                            {0x41, 0xd42, "Cortex-A78AE"},
                                            {0x41, 0xd87, "Cortex-A725"},
                                            {0x41, 0xd85, "Cortex-X925"},
                                            {0x41, 0xd0c, "Neoverse N1", "neoverse-n1"},
                                            {0x41, 0xd49, "Neoverse N2"},
                                            {0x41, 0xd8e, "Neoverse N3"},
                                            {0x41, 0xd40, "Neoverse V1"},
                                            {0x41, 0xd4f, "Neoverse V2"},
                                            {0x41, 0xd84, "Neoverse V3"},
                                            {0x46, 0x001, "A64FX", "a64fx"},
                                            {0x48, 0xd01, "TaiShan v110"},
                                            {0xc0, 0xac3, "AmpereOne"}});

inline std::string name_of_cpu(uint64_t midr) {
  const unsigned implementer = midr >> 24 & 0xff;
  const unsigned number = midr >> 4 & 0xfff;
  const auto* part = std::ranges::find_if(parts, [&](const Part& known) {
    return known.implementer == implementer && known.number == number;
  });
  std::array<char, 64> name{};
  std::snprintf(name.data(), name.size(), "%s (implementer 0x%02x, part 0x%03x)",
                part == parts.end() ? "Arm" : part->name, implementer, number);
  return name.data();
}

// Libraries choose their SVE kernels by the length of a vector, so each length is a rung.
inline std::vector<Isa> ladder() {
  const int bytes = sve_bytes();
  const std::vector<std::string> sve_cores = {"ARMV8SVE", "A64FX", "NeoverseV1", "ARMV9SME"};
  return {{"neon", has_neon(), {{"ADVANCED_SIMD"}, 0x1}, {"ARMV8"}, "default"},
          {"sve128", bytes >= 16, {{"SVE_128"}, 0x3}, sve_cores, "", "", 16},
          {"sve256", bytes >= 32, {{"SVE_256"}, 0x7}, sve_cores, "", "", 32},
          {"sve512", bytes >= 64, {{"SVE_512"}, 0x27}, sve_cores, "", "", 64}};
}

// QEMU's CPU with every feature. Its own name for it, "max", is also an x86 model's.
constexpr const char* fullest_model = "arm-max";

inline std::string cpu_option(const std::string& model) {
  return model == fullest_model ? "max" : model;
}

inline std::string model_like(const std::string& cpu, const std::string& isa) {
  for (const Part& part : parts) {
    if (part.model != nullptr && cpu.starts_with(part.name + std::string(" ("))) return part.model;
  }
  return isa.starts_with("sve") ? fullest_model : "neoverse-n1";
}

inline Architecture description() {
  return {.name = "aarch64",
          .elf_machine = EM_AARCH64,
          .isas = ladder(),
          .common_isas = {"sve256", "neon"},
          .cpu_name = [] { return name_of_cpu(identity_of_first_core()); },
          .emulator = {.program = "qemu-aarch64",
                       .models = {"neoverse-*", "cortex-*", "a64fx", fullest_model},
                       .cpu_option = cpu_option,
                       .model_like = model_like,
                       .controls = {"neoverse-n1", "a64fx"},
                       .loads_masked_lanes = false}};
}

}  // namespace ulpgate::aarch64
