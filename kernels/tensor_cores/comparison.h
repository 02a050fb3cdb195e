// Compares a GPU's matrix instruction with its model, on sums of several blocks.
#pragma once

#include <functional>
#include <iosfwd>
#include <ulpgate/types.hpp>

namespace ulpgate::kernels::tensor_cores {

constexpr int tile_count = 64;
constexpr int tile_rows = 16;
constexpr int tile_columns = 8;
constexpr int words_of_a_line = 32;

// Tiles of d = a·b' + c, each matrix row-major. Lines hold their type's bits in 32-bit words.
struct Tiles {
  sdk::Type type;
  std::vector<uint32_t> a;  // [tile][row][word]
  std::vector<uint32_t> b;  // [tile][column][word]
  std::vector<float> c;     // [tile][row][column]
};

// Gives d.
using Instruction = std::function<std::vector<float>(const Tiles&)>;

std::vector<float> on_model(std::string_view gpu, const Tiles& tiles);

// Prints a line for each type that a GPU of this compute capability has. False if any bit differs.
bool compare_with_model(int capability, const Instruction& instruction, std::ostream& out);

}  // namespace ulpgate::kernels::tensor_cores
