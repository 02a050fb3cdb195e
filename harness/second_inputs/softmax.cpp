// Second inputs of softmax, log_softmax and the loss.
#include <algorithm>

#include "reference/rows.h"
#include "second_inputs/families.h"
#include "second_inputs/spike_places.h"

namespace ulpgate {
namespace {

// The rows of x, numbered as the loss's labels are.
struct LogitRows {
  explicit LogitRows(const Problem& problem) : shape(problem.shape("x")) {
    const int64_t axis = problem.has("labels") ? 1 : problem.attributes.integer("axis");
    length = shape[axis];
    step = dense_strides(shape)[axis];
    count = element_count(shape) / length;
    row_steps = broadcast_strides(RowLayout(shape, {axis}).across, shape);
  }

  int64_t index(int64_t row, int64_t place) const {
    return (row / step * length + place) * step + row % step;
  }

  Shape shape;
  Strides row_steps;  // what a step along each axis adds to the row's number
  int64_t length;
  int64_t step;
  int64_t count;
};

// A logit of -inf is a mask, and stays.
void write_logits(const InputWriter& inputs, const AdjustBlock& to_logits) {
  const Tensor& before = inputs.context().inputs.at("x");
  inputs.write_blocks("x", [&](int64_t first, std::vector<double>& values) {
    const std::vector<double> given = before.load(first, std::ssize(values));
    to_logits(first, values);
    for_each_index(values.size(), [at = values.data(), old = given.data()](size_t i) {
      at[i] = old[i] == -INFINITY ? old[i] : at[i];
    });
  });
  inputs.draw_ordinary({"dy"});
}

}  // namespace

bool write_softmax_spikes(const InputWriter& inputs) {
  if (!inputs.may_write("x")) return false;
  const LogitRows rows(inputs.problem());
  const SpikePlaces places(rows.length, rows.count);
  enum Level : uint8_t { background, edge, end, label };
  // A label with much of the weight has a small loss, whose rounding hides little.
  const std::array heights = {0.0, places.edge_height(), places.end_height(),
                              places.end_height() + 2};
  std::vector<Level> levels(rows.count * rows.length);
  const Tensors& given = inputs.context().inputs;
  for (int64_t row = 0; row < rows.count; ++row) {
    for (const int64_t place : places.edges_of(row)) levels[rows.index(row, place)] = edge;
    levels[rows.index(row, 0)] = levels[rows.index(row, rows.length - 1)] = end;
    const auto place = given.contains("labels") ? std::llround(given.at("labels").at(row)) : -1;
    if (place >= 0 && place < rows.length) levels[rows.index(row, place)] = label;
  }
  constexpr double spread = 2;
  const double span = heights[given.contains("labels") ? label : end] + spread;
  const Interval logits = inputs.fit("x", {-span / 2, span / 2});
  write_logits(inputs, [&](int64_t first, std::vector<double>& shares) {
    for_each_index(shares.size(), [=, at = shares.data(), level = &levels[first]](size_t i) {
      const double height = level[i] == background ? 0
                            : level[i] == edge     ? heights[edge]
                            : level[i] == end      ? heights[end]
                                                   : heights[label];
      at[i] = logits.at((height + spread * at[i]) / span);
    });
  });
  return true;
}

// One place of each row is far above the rest, and it is itself far above or below zero.
bool write_large_softmax_scores(const InputWriter& inputs) {
  const double far = overflowing_logit(inputs.context().model.accumulator);
  if (!inputs.holds("x", {1, far + 4})) return false;
  const LogitRows rows(inputs.problem());
  const SpikePlaces places(rows.length, rows.count);
  std::vector<uint8_t> is_peak(rows.count * rows.length);
  for (int64_t row = 0; row < rows.count; ++row) {
    // The last place, the first, and an edge, in turn.
    Indices peaks = places.edges_of(row / 3);
    peaks.insert(peaks.begin(), {rows.length - 1, 0});
    is_peak[rows.index(row, peaks[row % 3 % std::ssize(peaks)])] = 1;
  }
  const bool goes_below = inputs.holds("x", {-2 * far, 0});
  write_logits(inputs, [&](int64_t first, std::vector<double>& shares) {
    const Indices row = offsets_of_range(first, std::ssize(shares), rows.shape, rows.row_steps);
    for_each_index(shares.size(), [&, far, goes_below, first](size_t i) {
      const double peak = goes_below && (row[i] & 1) == 1 ? -far : far;
      shares[i] = (is_peak[first + i] != 0 ? peak : peak - far) + 1 + 3 * shares[i];
    });
  });
  return true;
}

}  // namespace ulpgate
