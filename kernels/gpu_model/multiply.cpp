#include "gpu_model/multiply.h"

#include <ulpgate/matrix_unit_sum.hpp>

namespace ulpgate::kernels::gpu_model {
namespace {

constexpr int64_t lanes = 32;
// The panels that are held at once have about this many values, and each row is read once for them.
constexpr int64_t values_held = 1 << 22;

// Some lines side by side.
template <size_t Lanes>
struct Panel {
  std::vector<sdk::UnitFactors<Lanes>> factors;
  std::vector<std::array<float, Lanes>> scales;  // of each run between promotions
};

class Packer {
 public:
  Packer(const sdk::MatrixUnit& unit, int64_t depth, int64_t run)
      : unit_(unit), run_(run), values_(depth), scales_(depth) {}

  template <size_t Lanes>
  Panel<Lanes> pack(const Lines& lines, int64_t first) {
    Panel<Lanes> panel;
    panel.factors.resize(values_.size());
    panel.scales.resize((values_.size() + run_ - 1) / run_);
    const auto smallest_normal = static_cast<float>(info_of(lines.type).smallest_normal);
    for (int64_t lane = 0; lane < std::min<int64_t>(Lanes, lines.count - first); ++lane) {
      std::ranges::fill(scales_, 1);
      lines.read(first + lane, values_, scales_);
      for (size_t k = 0; k < values_.size(); ++k)
        panel.factors[k].set(lane, unit_, values_[k], smallest_normal);
      for (size_t run = 0; run < panel.scales.size(); ++run)
        panel.scales[run][lane] = scales_[run * run_];
    }
    return panel;
  }

 private:
  const sdk::MatrixUnit& unit_;
  size_t run_;
  std::vector<float> values_;
  std::vector<float> scales_;
};

using Sums = std::array<float, lanes>;

Sums sums_of(const sdk::MatrixUnit& unit, size_t run, const Panel<1>& row,
             const Panel<lanes>& columns) {
  Sums totals = {};
  for (size_t number = 0, k = 0; k < row.factors.size(); ++number, k += run) {
    Sums sums = {};
    sdk::accumulate<lanes>(unit, {&row.factors[k], std::min(run, row.factors.size() - k)},
                           &columns.factors[k], sums);
    for (size_t i = 0; i < lanes; ++i)
      totals[i] += sums[i] * (row.scales[number][0] * columns.scales[number][i]);
  }
  return totals;
}

// The same bits on each instruction set, since every step is exact or one rounding.
#ifdef __x86_64__
template <class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] Sums with_avx2(const Arguments&... arguments) {
  return sums_of(arguments...);
}
#endif

template <class... Arguments>
Sums vectorised_sums(const Arguments&... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(arguments...);
#endif
  return sums_of(arguments...);
}

}  // namespace

void multiply(const Multiplier& multiplier, const Lines& rows, const Lines& columns, int64_t depth,
              const Store& store) {
  // The unit treats both factors alike, and the columns fill the lanes.
  if (columns.count < std::min(rows.count, lanes)) {
    return multiply(multiplier, columns, rows, depth,
                    [&](int64_t first, int64_t second, float sum) { store(second, first, sum); });
  }
  const int64_t run =
      multiplier.promote_every > 0 ? multiplier.promote_every : std::max<int64_t>(depth, 1);
  const int64_t width = lanes * (1 + values_held / lanes / (depth + 1));
  Packer packer(multiplier.unit, depth, run);
  for (int64_t first = 0; first < columns.count; first += width) {
    const int64_t end = std::min(first + width, columns.count);
    std::vector<Panel<lanes>> panels;
    for (int64_t column = first; column < end; column += lanes)
      panels.push_back(packer.pack<lanes>(columns, column));
    // Several rows pass over a panel while it is in the cache.
    for (int64_t top = 0; top < rows.count; top += lanes) {
      std::vector<Panel<1>> packed;
      for (int64_t row = top; row < std::min(top + lanes, rows.count); ++row)
        packed.push_back(packer.pack<1>(rows, row));
      for (int64_t column = first; column < end; column += lanes) {
        for (int64_t row = 0; row < std::ssize(packed); ++row) {
          const Sums sums =
              vectorised_sums(multiplier.unit, run, packed[row], panels[(column - first) / lanes]);
          for (int64_t i = 0; i < std::min(lanes, end - column); ++i)
            store(top + row, column + i, sums[i]);
        }
      }
    }
  }
}

}  // namespace ulpgate::kernels::gpu_model
