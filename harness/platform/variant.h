#pragma once

#include <string>
#include <vector>

#include "support/text.h"

namespace ulpgate {

constexpr int default_threads = 2;
constexpr int max_threads = 1024;

// How a back end is run.
struct Variant {
  int threads = default_threads;
  std::string isa = {};  // empty for the best

  bool operator==(const Variant&) const = default;

  // "default", "avx2", "t1", "avx2-t1"
  std::string name() const;
  // What sets it apart in a platform's name, which has the ISA anyway.
  std::string platform_suffix() const;
};

// Every combination; an empty list stands for the default. Throws InputError.
std::vector<Variant> variant_matrix(std::vector<int> threads, Words isas);

}  // namespace ulpgate
