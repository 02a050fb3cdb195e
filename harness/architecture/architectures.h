#pragma once

#include <fnmatch.h>
#include <strings.h>

#include "architecture/aarch64.h"
#include "architecture/x86_64.h"

namespace ulpgate {

// x86 comes last, since it takes every CPU model that no other has.
inline const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = {aarch64::description(), x86_64::description()};
  return all;
}

// Null if there is none of that name.
inline const Architecture* find_architecture(const std::string& name) {
  const auto found = std::ranges::find(architectures(), name, &Architecture::name);
  return found == architectures().end() ? nullptr : &*found;
}

// The one that this code was built for.
inline const Architecture& own_architecture() {
#if defined(__x86_64__)
  return *find_architecture("x86_64");
#elif defined(__aarch64__)
  return *find_architecture("aarch64");
#else
#error "ulpgate runs on x86-64 and on 64-bit Arm"
#endif
}

// No model means this machine's own CPU.
inline const Architecture& architecture_of_cpu(const std::string& model) {
  if (model.empty()) return own_architecture();
  return *std::ranges::find_if(architectures(), [&](const Architecture& architecture) {
    return std::ranges::any_of(architecture.emulator.models, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), model.c_str(), FNM_CASEFOLD) == 0;
    });
  });
}

inline bool is_among(const std::vector<std::string>& names, const std::string& in_any_case) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return strcasecmp(name.c_str(), in_any_case.c_str()) == 0;
  });
}

// By our name or oneDNN's, in any case. Null if the architecture has no such ISA.
inline const Isa* find_isa(const Architecture& architecture, const std::string& name) {
  const auto found = std::ranges::find_if(architecture.isas, [&](const Isa& isa) {
    return is_among({isa.name}, name) || is_among(isa.onednn.names, name);
  });
  return found == architecture.isas.end() ? nullptr : &*found;
}

// Of this process.
inline std::string best_isa() {
  std::string best = "generic";
  for (const Isa& isa : own_architecture().isas) {
    if (isa.is_usable) best = isa.name;
  }
  return best;
}

// Null if this process cannot use it. Otherwise it shortens SVE's vectors to the ISA's, for this
// thread and those that it starts, so that the best ISA of a library loaded later is this one.
inline const Isa* enter_isa(const std::string& name) {
  const Isa* isa = find_isa(own_architecture(), name);
  if (isa == nullptr || !isa->is_usable) return nullptr;
  if (isa->sve_bytes > 0) prctl(PR_SVE_SET_VL, isa->sve_bytes);
  return isa;
}

}  // namespace ulpgate
