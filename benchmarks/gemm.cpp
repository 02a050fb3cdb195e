// The reference's matrix product against OpenBLAS's dgemm, in turn, on one thread. Ours includes
// widening the f32 operands and handing each value over, as in the exact probe.
#include <cblas.h>
#include <fmt/format.h>

#include <algorithm>

#include "cpu_seconds.h"
#include "ops/context.h"
#include "ops/op.h"
#include "tensor/fill.h"

namespace ulpgate {
namespace {

void compare_at(int side) {
  Problem problem = {.op = "matmul"};
  Tensors inputs;
  for (const char* name : {"a", "b"}) {
    problem.inputs[name] = {DType::f32, {side, side}};
    fill_tensor(inputs.emplace(name, Tensor(DType::f32, {side, side})).first->second, {}, 1, name);
  }
  complete(problem);
  const Context context = {problem, inputs, {.accumulator = DType::f32, .exact_sums = true}};
  const Reference reference = reference_for(context, "y");
  const Indices all = index_range(0, int64_t{side} * side);
  const std::vector<double> a = inputs.at("a").gather(all);
  const std::vector<double> b = inputs.at("b").gather(all);
  std::vector<double> y(all.size());

  std::vector<double> ratios;
  for (int round = 0; round < 7; ++round) {
    const double theirs = cpu_seconds([&] {
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, side, side, side, 1, a.data(), side,
                  b.data(), side, 0, y.data(), side);
    });
    ratios.push_back(theirs / cpu_seconds([&] {
                       for (int64_t tile = 0; tile < reference.tile_count; ++tile) {
                         reference.evaluate(tile, [](const Indices&, const Noisy&) {});
                       }
                     }));
  }
  std::ranges::sort(ratios);
  fmt::print("{}^3: {:.0f}% of dgemm's speed (median of {})\n", side,
             100 * ratios[ratios.size() / 2], ratios.size());
}

}  // namespace
}  // namespace ulpgate

int main() {
  openblas_set_num_threads(1);
  fmt::print("{}\n", openblas_get_config());
  for (const int side : {1024, 2048}) ulpgate::compare_at(side);
}
