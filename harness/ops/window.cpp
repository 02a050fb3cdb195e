#include "ops/window.h"

#include <algorithm>

#include "reference/contraction.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// Times any size, it cannot overflow.
constexpr int64_t largest_setting = int64_t{1} << 20;

}  // namespace

std::vector<AttributeSpec> window_attributes() {
  return {word_attribute("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}),
          integers_attribute("dilations"), integers_attribute("kernel_shape"),
          integers_attribute("pads"), integers_attribute("strides")};
}

Shape spatial_sizes(const Shape& x) {
  if (x.size() < 3 || x.size() > 2 + max_windows) {
    reject("x must be [batch, channels] and one to three spatial sizes");
  }
  return {x.begin() + 2, x.end()};
}

std::vector<int64_t> require_list(Attributes& attributes, const std::string& name, size_t length,
                                  int64_t lowest, int64_t fallback) {
  attributes.emplace(name, std::vector<int64_t>(length, fallback));
  std::vector<int64_t> list = attributes.integers(name);
  if (list.size() != length) {
    reject("{} has {}, and needs {}", name, counted(std::ssize(list), "number"), length);
  }
  for (const int64_t number : list) {
    if (number < lowest || number > largest_setting) {
      reject("{} holds {}, outside the range from {} to 2^20", name, number, lowest);
    }
  }
  return list;
}

void complete_window(Attributes& attributes, const Shape& kernel) {
  attributes.emplace("kernel_shape", kernel);
  if (attributes.integers("kernel_shape") != kernel) {
    reject("kernel_shape is not the weights' {}", format_list(kernel));
  }
  if (std::ranges::count(kernel, 0) > 0) reject("the kernel {} is empty", format_list(kernel));
  require_list(attributes, "strides", kernel.size(), 1, 1);
  require_list(attributes, "dilations", kernel.size(), 1, 1);
  const auto pads = require_list(attributes, "pads", 2 * kernel.size(), 0, 0);
  if (attributes.text("auto_pad") != "NOTSET" && std::ranges::max(pads) > 0) {
    reject("give either pads or auto_pad");
  }
}

std::vector<WindowAxis> window_axes(const Attributes& attributes) {
  const auto kernel = attributes.integers("kernel_shape");
  const auto pads = attributes.integers("pads");
  std::vector<WindowAxis> axes;
  axes.reserve(kernel.size());
  for (size_t i = 0; i < kernel.size(); ++i) {
    axes.push_back({kernel[i], attributes.integers("strides")[i],
                    attributes.integers("dilations")[i], pads[i], pads[kernel.size() + i]});
  }
  return axes;
}

void set_pads(Attributes& attributes, const std::vector<int64_t>& totals) {
  const bool more_at_end = attributes.text("auto_pad") == "SAME_UPPER";
  std::vector<int64_t> pads(2 * totals.size());
  for (size_t i = 0; i < totals.size(); ++i) {
    // A transposed convolution's total can be negative; its output then grows at the end.
    pads[i] = std::max<int64_t>(0, more_at_end ? totals[i] / 2 : totals[i] - totals[i] / 2);
    pads[totals.size() + i] = totals[i] - pads[i];
  }
  attributes["pads"] = pads;
}

Shape count_windows(Attributes& attributes, const Shape& sizes) {
  if (attributes.text("auto_pad").starts_with("SAME")) {
    std::vector<int64_t> totals;
    for (const WindowAxis& axis : window_axes(attributes)) {
      const int64_t size = sizes[totals.size()];
      const int64_t needed = (divide_up(size, axis.stride) - 1) * axis.stride + axis.extent();
      totals.push_back(std::max<int64_t>(0, needed - size));
    }
    set_pads(attributes, totals);
  }
  if (attributes.contains("ceil_mode") && attributes.text("auto_pad") != "NOTSET")
    attributes["ceil_mode"] = int64_t{0};
  const bool ceil = attributes.contains("ceil_mode") && attributes.flag("ceil_mode");
  attributes.erase("auto_pad");
  Shape counts;
  for (const WindowAxis& axis : window_axes(attributes)) {
    const int64_t size = sizes[counts.size()];
    const int64_t room =
        size + axis.pad_begin + axis.pad_end - axis.extent() + (ceil ? axis.stride - 1 : 0);
    if (room < 0 && size > 0) {
      reject("the window spans {}, more than the padded input's {}", axis.extent(),
             size + axis.pad_begin + axis.pad_end);
    }
    counts.push_back(room < 0 ? 0 : room / axis.stride + 1);
    const bool starts_past_the_end = (counts.back() - 1) * axis.stride >= size + axis.pad_begin;
    if (ceil && starts_past_the_end) --counts.back();
  }
  return counts;
}

Shape draw_windows(CaseRng& rng, Attributes& attributes, Shape leading) {
  const auto rank = rng.pick<int64_t>({1, 2, 2, 2, 3});
  std::map<std::string, std::vector<int64_t>> lists = {{"pads", std::vector<int64_t>(2 * rank)}};
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t taps = rng.between(1, rank == 3 ? 3 : 4);
    const WindowAxis axis = {taps, rng.pick<int64_t>({1, 1, 2, 3}), rng.one_in(4) ? 2 : 1,
                             rng.between(0, taps / 2), rng.between(0, taps / 2)};
    lists["kernel_shape"].push_back(axis.taps);
    lists["strides"].push_back(axis.stride);
    lists["dilations"].push_back(axis.dilation);
    lists["pads"][i] = axis.pad_begin;
    lists["pads"][rank + i] = axis.pad_end;
    leading.push_back(axis.extent() + rng.between(0, rank == 1 ? 30 : rank == 2 ? 6 : 1));
  }
  for (const auto& [name, list] : lists) attributes[name] = list;
  return leading;
}

}  // namespace ulpgate
