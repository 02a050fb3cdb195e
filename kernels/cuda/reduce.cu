// Reductions: in a fixed tree, or with atomics, whose order varies from call to call.
#include "cuda/rows.cuh"

namespace ulpgate::kernels::cuda {
namespace {

template <class Real>
__device__ Real sum_of(const Row<Real>& row) {
  return row.reduce(Plus(), [&](const Rows::Offsets& at) {
    return row.read(Rows::x, at) * row.read(Rows::first, at, 1);
  });
}

struct TreeSum {
  template <class Real>
  __device__ void operator()(const Row<Real>& row) const {
    const Real total = sum_of(row);
    if (row.leads()) row.write({}, total / static_cast<Real>(divisor));
  }

  int64_t divisor;
};

struct AtomicSum {
  template <class Real>
  __device__ void operator()(const Row<Real>& row) const {
    const Real total = sum_of(row);
    auto* totals = static_cast<Real*>(row.rows.arrays[Rows::y].address);
    if (row.leads()) atomicAdd(totals + row.start[Rows::y], total);
  }
};

struct Maximum {
  template <class Real>
  __device__ void operator()(const Row<Real>& row) const {
    const Real largest =
        row.reduce(Larger(), [&](const Rows::Offsets& at) { return row.read(Rows::x, at); });
    if (row.leads()) row.write({}, largest);
  }
};

Rows rows_between(const Array& x, const Array& y, const Array& factor = {}) {
  const Sizes kept = y.layout.with_rank(x.layout.rank()).shape;
  return {{x, y, factor}, [&](int axis) { return kept[axis] == 1; }};
}

void divided_sum(const sdk::Host& host, const Array& x, const Array& y, const Array& factor,
                 int64_t divisor) {
  if (reduction == Reduction::tree) {
    return launch_rows(rows_between(x, y, factor), TreeSum{divisor});
  }
  // Atomics on y itself would round every partial sum to its type.
  const Array totals = scratch(host, accumulator_of(y.data.type), y.layout.shape);
  copy({}, totals);
  const Rows rows = rows_between(x, totals, factor);
  constexpr int shortest_part = 1024;
  launch_rows(rows, AtomicSum(), std::clamp<int64_t>(rows.along.count() / shortest_part, 1, 256));
  divide(totals, divisor, y);
}

// With the reduced axes, whatever keepdims says.
Array reduced_output(const Call& call) {
  Array y = Array::of(call.output());
  if (call.attributes().flag("keepdims")) return y;
  for (const int64_t axis : call.attributes().integers("axes")) y.layout = y.layout.with_axis(axis);
  return y;
}

void reduce_sum(const Call& call) { sum(call, Array::of(call.input("x")), reduced_output(call)); }

void reduce_mean(const Call& call) {
  const Array x = Array::of(call.input("x"));
  const Array y = reduced_output(call);
  divided_sum(call, x, y, {}, rows_between(x, y).along.count());
}

void reduce_max(const Call& call) {
  launch_rows(rows_between(Array::of(call.input("x")), reduced_output(call)), Maximum());
}

void binary_gradient(const Call& call) {
  const Array dy = Array::of(call.input("dy"));
  const auto factor = [&](const char* name) {
    return call.op() == "mul_grad" ? Array::of(call.input(name)) : Array{};
  };
  sum(call, dy, Array::of(call.output("da")), factor("b"));
  sum(call, dy, Array::of(call.output("db")), factor("a"));
}

}  // namespace

void sum(const sdk::Host& host, const Array& x, const Array& y, const Array& factor) {
  divided_sum(host, x, y, factor, 1);
}

Kernels reducing_kernels() {
  return {{"reduce_sum", reduce_sum},
          {"reduce_mean", reduce_mean},
          {"reduce_max", reduce_max},
          {"add_grad", binary_gradient},
          {"mul_grad", binary_gradient}};
}

}  // namespace ulpgate::kernels::cuda
