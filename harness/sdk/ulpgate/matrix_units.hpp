// The matrix units of GPUs, a row for each GPU and type. matrix_unit_sum.hpp computes with a row,
// and docs/tensor-cores.md says what each rests on.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <ulpgate/types.hpp>

namespace ulpgate::sdk {

struct MatrixUnit {
  enum class Inputs { tf32, f16, bf16, fp8 };

  // How a block of products joins the accumulator.
  enum class Method {
    truncating,  // all are aligned and cut toward zero, and so is their sum
    two_stage,   // the products alone are; their sum and the accumulator round to nearest
    pairwise     // f32 additions in a tree, without subnormals
  };

  std::string_view gpu;
  Inputs inputs;
  Method method;
  int block;                      // products
  int aligned_bits;               // that a term keeps below the largest exponent
  int kept_bits;                  // the accumulator's fraction bits
  double least_power = 0x1p-300;  // the largest exponent is never taken to be below this one's

  // Whether its accumulator is narrower than f32.
  constexpr bool is_short() const { return kept_bits < 23; }
};

inline constexpr auto matrix_units = [] {
  using enum MatrixUnit::Inputs;
  using enum MatrixUnit::Method;
  // clang-format off
  return std::to_array<MatrixUnit>({
    {"v100",  f16,  truncating,  4, 23, 23},
    {"a100",  f16,  truncating,  8, 24, 23, 0x1p-132},
    {"a100",  bf16, truncating,  8, 24, 23, 0x1p-132},
    {"a100",  tf32, truncating,  4, 24, 23, 0x1p-132},
    {"ada",   f16,  truncating,  8, 24, 23, 0x1p-132},
    {"ada",   bf16, truncating,  8, 24, 23, 0x1p-132},
    {"ada",   tf32, truncating,  4, 24, 23, 0x1p-132},
    {"ada",   fp8,  truncating, 16, 13, 13, 0x1p-132},
    {"h100",  f16,  truncating, 16, 25, 23, 0x1p-133},
    {"h100",  bf16, truncating, 16, 25, 23, 0x1p-133},
    {"h100",  tf32, truncating,  8, 25, 23, 0x1p-133},
    {"h100",  fp8,  truncating, 32, 13, 13, 0x1p-133},
    {"b200",  f16,  truncating, 16, 25, 23, 0x1p-133},
    {"b200",  bf16, truncating, 16, 25, 23, 0x1p-133},
    {"b200",  tf32, truncating,  8, 25, 23, 0x1p-133},
    {"b200",  fp8,  truncating, 32, 25, 23, 0x1p-133},
    {"mi200", f16,  pairwise,    4, 23, 23},
    {"mi200", bf16, pairwise,    4, 23, 23},
    {"mi300", f16,  two_stage,   8, 24, 23},
    {"mi300", bf16, two_stage,   8, 24, 23},
    {"mi300", tf32, two_stage,   4, 24, 23},
    {"mi300", fp8,  two_stage,  16, 24, 23}});
  // clang-format on
}();

inline std::vector<std::string> gpu_names() {
  std::vector<std::string> names;
  for (const MatrixUnit& unit : matrix_units) {
    if (names.empty() || names.back() != unit.gpu) names.emplace_back(unit.gpu);
  }
  return names;
}

// The GPU whose units those of this compute capability, such as 86, are taken to equal. "" if it
// has none.
constexpr std::string_view gpu_like(int capability) {
  if (capability < 75) return capability < 70 ? "" : "v100";
  if (capability < 90) return capability < 89 ? "a100" : "ada";
  return capability < 100 ? "h100" : "b200";
}

// The unit that multiplies two operands of this type as they are stored, or null.
constexpr const MatrixUnit* find_matrix_unit(std::string_view gpu, Type type) {
  using enum MatrixUnit::Inputs;
  const TypeInfo& info = info_of(type);
  const bool is_fp8 = info.bits == 8 && !info.is_integer() && info.has_sign();
  for (const MatrixUnit& unit : matrix_units) {
    const bool takes = unit.inputs == fp8    ? is_fp8
                       : unit.inputs == tf32 ? type == Type::f32
                       : unit.inputs == f16  ? type == Type::f16
                                             : type == Type::bf16;
    if (unit.gpu == gpu && takes) return &unit;
  }
  return nullptr;
}

}  // namespace ulpgate::sdk
