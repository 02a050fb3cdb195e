#include "faulty/rows.h"
#include "faulty/window.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault zero_padding("zero_padding"), whole_window("whole_window"), every_tie("every_tie");

// With count_include_pad, the taps that land in the image with its pads.
std::vector<int64_t> divisors_of(const sdk::Attributes& attributes, const std::vector<Row>& windows,
                                 const Sizes& wide, const Sizes& narrow) {
  const Sizes kernel = attributes.integers("kernel_shape");
  const Sizes pads = attributes.integers("pads");
  std::vector<int64_t> divisors;
  for (const Row& window : windows) {
    int64_t padded = 1;
    int64_t position = std::ssize(divisors);
    for (size_t axis = kernel.size(); axis-- > 0; position /= narrow[2 + axis]) {
      const int64_t room = wide[2 + axis] + pads[axis] + pads[kernel.size() + axis] -
                           position % narrow[2 + axis] * attributes.integers("strides")[axis];
      padded *= std::min(kernel[axis], (room - 1) / attributes.integers("dilations")[axis] + 1);
    }
    divisors.push_back(attributes.flag("count_include_pad") || whole_window ? padded
                                                                            : std::ssize(window));
  }
  return divisors;
}

void pool(Work& work) {
  const sdk::Attributes attributes = work.call.attributes();
  const bool averages = work.call.op().starts_with("average");
  const Array& x = work["x"];
  Array& narrow = work[work.has("y") ? "y" : "dy"];
  std::vector<Row> windows(spatial_count(narrow.shape));
  for (const Tap& tap : window_taps(attributes, x.shape, narrow.shape))
    windows[tap.narrow].push_back(tap.wide);
  const auto divisors =
      averages ? divisors_of(attributes, windows, x.shape, narrow.shape) : Sizes();
  const int64_t taps = Layout::dense(attributes.integers("kernel_shape")).count();
  std::vector<Reals> shares(x.count());
  for (int64_t i = 0; i < narrow.count(); ++i) {
    const int64_t position = i % std::ssize(windows);
    Row window = windows[position];
    for (int64_t& index : window) index += i / std::ssize(windows) * spatial_count(x.shape);
    const Reals values = values_in(x, window);
    const Real best =
        largest({largest(values), zero_padding && std::ssize(window) < taps ? 0 : -INFINITY});
    if (work.has("y")) {
      narrow[i] = averages ? divide(sum(values), divisors[position]) : best;
      continue;
    }
    for (const int64_t index : window) {
      if (!averages && x[index] != best) continue;
      shares[index].push_back(averages ? divide(narrow[i], divisors[position]) : narrow[i]);
      if (!averages && !every_tie) break;
    }
  }
  if (work.has("dx")) std::ranges::transform(shares, work["dx"].values.begin(), sum);
}

const Register pools({"max_pool", "average_pool", "max_pool_grad", "average_pool_grad"}, pool);

}  // namespace
}  // namespace ulpgate::kernels::faulty
