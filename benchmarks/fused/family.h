// A family is a formula, the problems to draw for it, and one kernel whose switches make its
// correct forms and its faults. The plugin runs the kernels, and the scoreboard reads the rest.
#pragma once

#include <map>
#include <ulpgate/call.hpp>

#include "array.h"

namespace ulpgate::fused {

using Words = std::vector<std::string>;

// One call's tensors as matrices, whose rows are all the axes but the last.
class Work {
 public:
  explicit Work(const sdk::Call& call) : call_(call) {}

  Array operator[](const std::string& input) const;
  // One matrix of an input of rank 3.
  Array slice(const std::string& input, int64_t index) const;
  int64_t size(const std::string& input, int axis) const {
    return call_.input(input).shape()[axis];
  }
  double real(const std::string& attribute) const { return call_.attributes().real(attribute); }
  int64_t integer(const std::string& attribute) const {
    return call_.attributes().integer(attribute);
  }

  void store(const std::string& output, const Array& values, int64_t slice = 0) const;

 private:
  const sdk::Call& call_;
};

// Fills, as a case file has them. The first is the usual one.
inline const Words activations = {
    R"({"normal": [0, 1]})",      R"({"uniform": [0, 1]})",   R"({"normal": [0, 0.01]})",
    R"({"normal": [0, 0.002]})",  R"({"normal": [0, 4]})",    R"({"normal": [0, 20]})",
    R"({"normal": [30, 1]})",     R"({"normal": [1, 0.01]})", R"({"normal": [-4, 2]})",
    R"({"lognormal": [0, 1.5]})", R"({"integers": [-3, 3]})", R"({"constant": 0.1})"};
inline const Words gains = {R"({"normal": [1, 0.1]})", R"({"normal": [0, 1]})",
                            R"({"uniform": [0, 2]})", R"({"constant": 1})"};
inline const Words weights = {R"({"normal": [0, 0.1]})", R"({"uniform": [0, 0.1]})",
                              R"({"normal": [0, 0.02]})", R"({"normal": [0, 0.5]})"};

struct Input {
  std::string name;
  Words shape;  // expressions of the family's sizes
  Words fills = activations;
  std::string dtype = {};  // if it is not the case's
  std::string below = {};  // in place of the fills: indices from 0 up to this size
};

struct Output {
  std::string name;
  std::string dtype = {};
};

struct Family {
  std::string name;
  Words formula;
  std::vector<Input> inputs;
  std::vector<Output> outputs = {{"y"}};
  std::map<std::string, int64_t> largest_sizes;
  int64_t largest_product;                       // of the sizes
  std::map<std::string, Words> attributes = {};  // the values to draw from, as JSON
  // With no switch on it follows the formula step by step, which the eager form relies on.
  void (*kernel)(const Work&);
  // Beside the common ones. A form is switches with spaces between them, and declares the values
  // that its "narrow:NAME" switches round.
  Words forms;
  Words faults;
};

// In the order of their names.
std::map<std::string, Family>& families();

struct Register {
  explicit Register(const std::vector<Family>& some) {
    for (const Family& family : some) families().emplace(family.name, family);
  }
};

// The switches of array.cpp, sums.cpp and family.cpp. Most kernels feel only some of them.
inline const Words common_forms = {"sequential", "reversed",      "warp", "pairwise",
                                   "blocks",     "wide",          "fma",  "exp2",
                                   "reciprocal", "function_units"};
inline const Words common_faults = {
    "bf16_inputs",         "truncated_output", "f16_output",    "one_wrong_value",
    "zeroed_tail",         "dropped_tail",     "repeated_term", "narrow_accumulator",
    "narrow_partial_sums", "padded_count",     "tf32_products", "fast_reciprocal",
    "fast_rsqrt",          "cubic_exp",        "linear_exp",    "short_log2e"};

Words switches_in(const std::string& form);
// The names of the formula that a form rounds to 16 bits.
Words narrowed_in(const std::string& form);
// The common ones, its own, and each rounding of its forms, which is a fault if undeclared.
Words faults_of(const Family& family);

}  // namespace ulpgate::fused
