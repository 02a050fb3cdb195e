// What a kernel declares that it may do, beyond rounding in f32 (f64 for f64 kernels).
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "support/json.h"
#include "tensor/dtype.h"

namespace ulpgate {

struct Arithmetic {
  std::string inputs = {};         // the type that operands are rounded to
  std::string intermediates = {};  // the type that an op's inner result is rounded to
  int64_t truncating_block = 0;    // terms that are added between truncations of the accumulator
  int64_t winograd_tile = 0;       // t of F(t,3)
  std::map<std::string, std::string> may_round = {};  // named values, each with its type
  std::set<std::string> tensor_cores = {};            // GPUs whose matrix unit it may use
  int64_t promote_every = 0;  // terms after which their sum joins an f32 accumulator

  bool operator==(const Arithmetic&) const = default;
};

// The name in `may_round` of a quantised input's values, once they are scaled.
inline const std::string dequantised_values = "dequantized";
// And of the parts of a product's sums, as in split-K.
inline const std::string partial_sums = "partial_sums";

// The type that a value of this name may be rounded to, by either declaration, or "".
std::string inner_type(const Arithmetic& arithmetic, const std::string& name);

// The format of a type that a declaration names.
FloatFormat narrow_format(const std::string& name);

// Whether `now` allows anything that `before` did not.
bool looser(const Arithmetic& now, const Arithmetic& before);
// Allows whatever either does.
Arithmetic loosest(const Arithmetic& a, const Arithmetic& b);

// `roundable` are the names that `may_round` takes; without them, it takes any.
Arithmetic read_arithmetic(const JsonNode& node, const Words* roundable = nullptr);
nlohmann::ordered_json to_json(const Arithmetic& arithmetic);
// As a case file would hold it.
std::string describe(const Arithmetic& arithmetic);

}  // namespace ulpgate
