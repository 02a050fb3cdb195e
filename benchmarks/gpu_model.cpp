// How many products a second each row of the model computes on one core.
#include <fmt/format.h>

#include <random>

#include "cpu_seconds.h"
#include "gpu_model/multiply.h"

int main() {
  using namespace ulpgate;
  using sdk::Type;
  constexpr int64_t side = 512;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs are to be alike.
  std::normal_distribution<float> normal;
  fmt::print("| GPU | inputs | million products a second |\n|---|---|--:|\n");
  for (const std::string& gpu : sdk::gpu_names()) {
    for (const Type type : {Type::f32, Type::f16, Type::f8e4m3}) {
      const sdk::MatrixUnit* unit = sdk::find_matrix_unit(gpu, type);
      if (unit == nullptr) continue;
      std::vector<float> values(side * side);
      for (float& value : values)
        value = static_cast<float>(decode(info_of(type), encode(info_of(type), normal(random))));
      const kernels::gpu_model::Lines lines = {
          side, type, [&](int64_t line, std::span<float> out, std::span<float>) {
            std::copy_n(&values[line * side], side, out.begin());
          }};
      std::vector<float> y(side * side);
      const double seconds = cpu_seconds([&] {
        multiply({*unit}, lines, lines, side,
                 [&](int64_t row, int64_t column, float sum) { y[row * side + column] = sum; });
      });
      fmt::print("| {} | {} | {:.0f} |\n", gpu, name_of(type), side * side * side / seconds / 1e6);
    }
  }
}
