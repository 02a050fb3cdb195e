#include "faulty/rows.h"

namespace ulpgate::kernels::faulty {
namespace {

const Method welford("welford"), folded("folded");
const Fault naive_variance("naive_variance"), sample_variance("sample_variance"),
    epsilon_outside("epsilon_outside"), constant_statistics("constant_statistics"),
    wrong_epsilon("wrong_epsilon"), bf16_normalized("bf16_normalized");

// The mean and the variance.
std::pair<Real, Real> moments(const Reals& values, bool centred) {
  const Real count = std::ssize(values);
  if (!centred) return {0, divide(dot(values, values), count)};
  Real centre;
  if (welford) {
    Real squares;
    for (size_t k = 0; k < values.size(); ++k) {
      const Real step = values[k] - centre;
      centre = centre + step / (k + 1.0);
      squares = squares + step * (values[k] - centre);
    }
    return {centre, squares / count};
  }
  centre = mean(values);
  if (naive_variance) return {centre, dot(values, values) / count - centre * centre};
  Reals deviations = values;
  for (Real& value : deviations) value = value - centre;
  return {centre, divide(dot(deviations, deviations), sample_variance ? count - 1 : count)};
}

Sizes row_axes(const sdk::Attributes& attributes, const Sizes& shape) {
  const bool by_channel = attributes.has("training_mode");
  Sizes axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (by_channel ? axis != 1 : axis >= attributes.integer("axis")) axes.push_back(axis);
  }
  return axes;
}

// Gives batch_norm's parameters the axes after the channels, so that they broadcast.
void align_with_channels(Work& work) {
  for (const char* name : {"scale", "bias", "dscale", "dbias"}) {
    if (!work.has(name)) continue;
    work[name].shape.resize(work["x"].shape.size() - 1, 1);
    work[name].layout = Layout::dense(work[name].shape);
  }
}

void normalise(Work& work) {
  const sdk::Attributes attributes = work.call.attributes();
  const bool centred = !work.call.op().starts_with("rms");
  const bool given = attributes.has("training_mode") && !attributes.flag("training_mode");
  if (attributes.has("training_mode")) align_with_channels(work);
  const Array& x = work["x"];
  const Real epsilon = attributes.real("epsilon") * (wrong_epsilon ? 10 : 1);
  const auto parameter = [&](const char* name, int64_t i) {
    return work.has(name) ? work[name].at(i, x.shape) : 0;
  };
  Array unit(x.shape);
  const std::vector<Row> rows = rows_of(x.shape, row_axes(attributes, x.shape));
  for (int64_t r = 0; r < std::ssize(rows); ++r) {
    const Row& row = rows[r];
    const auto [centre, variance] = given ? std::pair(work["mean"][r], work["variance"][r])
                                          : moments(values_in(x, row), centred);
    const Real inverse = divide(1, epsilon_outside ? std::sqrt(variance.value) + epsilon
                                                   : std::sqrt((variance + epsilon).value));
    for (const int64_t i : row)
      unit[i] = folded ? x[i] * inverse - centre * inverse : (x[i] - centre) * inverse;
    if (work.has("y")) {
      for (const int64_t i : row) {
        const Real held = bf16_normalized ? float{BFloat16(unit[i].value)} : unit[i];
        work["y"][i] = held * parameter("scale", i) + parameter("bias", i);
      }
      continue;
    }
    const Reals scaled =
        over(row, [&](int64_t i) { return work["dy"][i] * parameter("scale", i); });
    const bool constant = given || constant_statistics;
    const Real level = centred ? mean(scaled) : 0;
    const Real along = divide(dot(scaled, values_in(unit, row)), std::ssize(row));
    for (size_t k = 0; k < row.size(); ++k) {
      work["dx"][row[k]] =
          inverse * (constant ? scaled[k] : scaled[k] - level - unit[row[k]] * along);
    }
  }
  if (work.has("y")) return;
  std::ranges::transform(unit.values, work["dy"].values, unit.values.begin(), std::multiplies());
  sum_broadcast(unit, work["dscale"]);
  if (work.has("dbias")) sum_broadcast(work["dy"], work["dbias"]);
}

const Register norms({"layer_norm", "rms_norm", "batch_norm", "layer_norm_grad", "rms_norm_grad",
                      "batch_norm_grad"},
                     normalise);

}  // namespace
}  // namespace ulpgate::kernels::faulty
