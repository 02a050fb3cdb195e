#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/json.h"

namespace ulpgate {

constexpr int default_threads = 2;
constexpr int max_threads = 1024;
// The back end that emulates a variant's GPU.
inline const std::string gpu_model_backend = "gpu-model";

// How a back end is run.
struct Variant {
  int threads = default_threads;
  std::string isa = {};  // empty for the best
  std::string cpu = {};  // a model for QEMU to emulate
  // Only a named variant of the project has these.
  std::string label = {};
  std::map<std::string, std::string> environment = {};
  Words launcher = {};
  // The label with all that flags changed but the ISA and GPU, which a platform's name has anyway:
  // "t1", "Haswell", "checked-t4". Empty for the default.
  std::string suffix = {};
  bool isa_is_named = false;
  std::string gpu = {};  // whose matrix unit a back end is to emulate

  bool operator==(const Variant&) const = default;

  // "default", "avx2", "t1", "avx2-t1"
  std::string name() const;
  // The flags that select it.
  Words flags() const;
};

using NamedVariants = std::map<std::string, Variant>;

Variant read_variant(const std::string& label, const JsonNode& node);

// An empty list leaves that setting alone.
struct VariantRequest {
  Words names = {};
  std::vector<int> threads = {};
  Words isas = {};
  Words cpus = {};
  Words gpus = {};
};

// Every combination. Throws InputError.
std::vector<Variant> variant_matrix(const VariantRequest& request, const NamedVariants& named);

}  // namespace ulpgate
