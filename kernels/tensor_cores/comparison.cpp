#include "tensor_cores/comparison.h"

#include <ostream>
#include <random>
#include <ulpgate/matrix_unit_sum.hpp>

namespace ulpgate::kernels::tensor_cores {
namespace {

using sdk::Type;

int64_t depth_of(Type type) { return words_of_a_line * 32 / info_of(type).bits; }

// By turns normal values, positive ones, and ones of very different sizes with zeros among them.
double draw(std::mt19937& random, int64_t tile) {
  const double value = std::normal_distribution()(random);
  if (tile % 3 != 2) return tile % 3 == 0 ? value : std::abs(value);
  return random() % 8 == 0 ? 0 : std::ldexp(value, static_cast<int>(random() % 24) - 18);
}

Tiles random_tiles(Type type) {
  std::mt19937 random(static_cast<unsigned>(type));
  const sdk::TypeInfo& info = info_of(type);
  const auto lines = [&](int64_t of_a_tile) {
    std::vector<uint32_t> words(tile_count * of_a_tile * words_of_a_line);
    const int64_t values = of_a_tile * depth_of(type);
    for (int64_t i = 0; i < tile_count * values; ++i)
      store_bits(info, words.data(), i, encode(info, draw(random, i / values)));
    return words;
  };
  Tiles tiles = {type, lines(tile_rows), lines(tile_columns), {}};
  for (int i = 0; i < tile_count * tile_rows * tile_columns; ++i)
    tiles.c.push_back(static_cast<float>(draw(random, i / (tile_rows * tile_columns))));
  return tiles;
}

std::vector<float> values_of(Type type, const std::vector<uint32_t>& words) {
  std::vector<float> values(words.size() / words_of_a_line * depth_of(type));
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] =
        static_cast<float>(decode(info_of(type), load_bits(info_of(type), words.data(), i)));
  return values;
}

bool has_same_bits(float a, float b) {
  return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
}

bool compare(std::string_view gpu, const Tiles& tiles, const std::vector<float>& real,
             std::ostream& out) {
  const std::vector<float> model = on_model(gpu, tiles);
  int64_t same = 0;
  for (size_t i = 0; i < model.size(); ++i) same += has_same_bits(model[i], real[i]) ? 1 : 0;
  out << (tiles.type == Type::f32 ? "tf32" : name_of(tiles.type)) << ": " << same << " of "
      << model.size() << " sums have the bits of the " << gpu << " model\n";
  if (same == std::ssize(model)) return true;
  const auto [modelled, given] = std::ranges::mismatch(model, real, has_same_bits);
  out << "  sum " << modelled - model.begin() << " is " << std::hexfloat << *given << ", and "
      << *modelled << std::defaultfloat << " in the model\n";
  for (const std::string& other : sdk::gpu_names()) {
    if (sdk::find_matrix_unit(other, tiles.type) != nullptr &&
        std::ranges::equal(on_model(other, tiles), real, has_same_bits))
      out << "  all have those of the " << other << " model\n";
  }
  return false;
}

}  // namespace

std::vector<float> on_model(std::string_view gpu, const Tiles& tiles) {
  const sdk::MatrixUnit& unit = *sdk::find_matrix_unit(gpu, tiles.type);
  const auto a = sdk::unit_factors(unit, tiles.type, values_of(tiles.type, tiles.a));
  const auto b = sdk::unit_factors(unit, tiles.type, values_of(tiles.type, tiles.b));
  const size_t depth = depth_of(tiles.type);
  std::vector<float> d;
  for (size_t i = 0; i < tiles.c.size(); ++i) {
    const size_t row = i / tile_columns;
    const size_t column = row / tile_rows * tile_columns + i % tile_columns;
    std::array sum = {tiles.c[i]};
    sdk::accumulate<1>(unit, {&a[row * depth], depth}, &b[column * depth], sum);
    d.push_back(sum[0]);
  }
  return d;
}

bool compare_with_model(int capability, const Instruction& instruction, std::ostream& out) {
  bool all_agree = true;
  for (const Type type : {Type::f16, Type::bf16, Type::f32}) {
    if (type != Type::f16 && capability < 80) break;
    const Tiles tiles = random_tiles(type);
    all_agree = compare(sdk::gpu_like(capability), tiles, instruction(tiles), out) && all_agree;
  }
  return all_agree;
}

}  // namespace ulpgate::kernels::tensor_cores
