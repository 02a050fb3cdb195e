// What ulpgate knows of a CPU architecture. The worker and the back ends read it too, so this
// folder has only headers, and needs only the C and C++ libraries.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ulpgate {

// A rung of an architecture's ladder of instruction sets.
struct Isa {
  struct OneDnn {
    std::vector<std::string> names;  // for ONEDNN_MAX_CPU_ISA; `--isa` takes them too
    int value;                       // of dnnl_cpu_isa_t, whose newer names are not in every header
    int value_before_version_3 = value;
  };

  std::string name;
  bool is_usable;  // by this process
  OneDnn onednn;
  std::vector<std::string> openblas_cores = {};  // the first is the one to ask for
  std::string torch = {};                        // for ATEN_CPU_CAPABILITY
  std::string mkl = {};                          // for MKL_ENABLE_INSTRUCTIONS
  int sve_bytes = 0;
};

struct Emulator {
  std::string program;
  // Globs of the models that `--cpu` takes for this architecture.
  std::vector<std::string> models;
  // The value of the program's -cpu.
  std::string (*cpu_option)(const std::string& model);
  // The model that is nearest to a CPU and an ISA, as a fingerprint has them. Null if a replay
  // never emulates this architecture unasked.
  std::string (*model_like)(const std::string& cpu, const std::string& isa) = nullptr;
  // Two unlike models, on which a hunt tries a failure.
  std::vector<std::string> controls;
  // Whether a masked load touches the lanes that it leaves out, as QEMU 7.2's does for AVX.
  bool loads_masked_lanes;
};

struct Architecture {
  std::string name;  // as uname has it
  uint16_t elf_machine;
  std::vector<Isa> isas;  // the best last
  // Those that a hunt tries unasked.
  std::vector<std::string> common_isas;
  // The CPU that runs this process, if it is of this architecture. It is not read from /proc or
  // /sys, which under an emulator describe the host.
  std::string (*cpu_name)();
  Emulator emulator;
};

}  // namespace ulpgate
