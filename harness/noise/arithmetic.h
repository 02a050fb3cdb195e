// What a kernel declares that it may do, beyond rounding in f32 (f64 for f64 kernels).
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "support/json.h"
#include "tensor/dtype.h"

namespace ulpgate {

struct Arithmetic {
  std::string inputs = {};         // the type that operands are rounded to
  std::string intermediates = {};  // the type that an op's inner result is rounded to
  int64_t truncating_block = 0;    // terms that are added between truncations of the accumulator
  int64_t winograd_tile = 0;       // t of F(t,3)

  bool operator==(const Arithmetic&) const = default;
};

// The format of a type that `inputs` or `intermediates` names.
FloatFormat narrow_format(const std::string& name);

// Whether `now` allows anything that `before` did not.
bool looser(const Arithmetic& now, const Arithmetic& before);
// Allows whatever either does.
Arithmetic loosest(const Arithmetic& a, const Arithmetic& b);

Arithmetic read_arithmetic(const JsonNode& node);
nlohmann::ordered_json to_json(const Arithmetic& arithmetic);
// As a case file would hold it.
std::string describe(const Arithmetic& arithmetic);

}  // namespace ulpgate
