#include "reference/reference.h"

#include "noise/decisions.h"
#include "noise/roundings.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

template <class Entry>
const Entry* entry_for(const Tensor& input, const Tensors& inputs,
                       const std::map<std::string, Entry>& entries) {
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
    return inputs.at(entry.first).bytes().data() == input.bytes().data();
  });
  return found == entries.end() ? nullptr : &found->second;
}

}  // namespace

std::vector<double> Converted::shifts(const Indices& indices) const {
  std::vector<double> values = zero_points->at(indices);
  std::ranges::transform(values, scales->at(indices), values.begin(), std::multiplies());
  return values;
}

const Converted* Context::conversion_of(const Tensor& input) const {
  return entry_for(input, inputs, converted);
}

const Noisy* Context::noise_of(const Tensor& input) const {
  const auto* found = entry_for(input, inputs, computed);
  return found == nullptr ? nullptr : found->get();
}

Noisy Context::load(const std::string& input, const Indices& indices) const {
  if (computed.contains(input)) return operand(computed.at(input)->gather(indices));
  Noisy values = Noisy::input(model.accumulator, inputs.at(input).gather(indices));
  if (!converted.contains(input)) return operand(std::move(values));
  const Converted& from = converted.at(input);
  // Kernels also scale the value and the zero point apart, which rounds each at the latter's size.
  if (from.conversion.rounds && from.zero_points)
    values = values +
             prescaled(prescaled(Noisy::input(model.accumulator, from.shifts(indices)))).error();
  return operand(std::move(values), from.conversion);
}

Noisy Context::operand(Noisy value, Conversion conversion) const {
  for (int i = 0; conversion.rounds && i < roundings_of_a_conversion; ++i) value = prescaled(value);
  const std::optional<FloatFormat> format = declared_rounding(model, conversion);
  return format ? rounded(value, *format) : std::move(value);
}

Noisy Context::shared(Noisy value) const {
  return simulation ? perturbed(value, *simulation) : std::move(value);
}

Noisy Context::load_broadcast(const std::string& input, const Indices& indices,
                              const Shape& shape) const {
  const Shape& own = problem.shape(input);
  return load(input,
              own == shape ? indices : offsets(indices, shape, broadcast_strides(own, shape)));
}

Noisy Context::intermediate(Noisy value, const std::string& name) const {
  for (const auto& [rounded_name, dtype] : rounded_values) {
    if (rounded_name.empty() || rounded_name == name) return cast_as_guessed(value, dtype);
  }
  const std::string type = inner_type(model.arithmetic, name);
  return type.empty() ? std::move(value) : rounded(value, narrow_format(type));
}

Indices sampled_lines(int64_t count, double share) {
  const auto wanted = round_up(std::max<int64_t>(std::llround(share * count), 1), 8);
  if (wanted >= count) return index_range(0, count);
  const int64_t at_each_end = wanted / 4;
  const int64_t scattered = wanted / 2;
  const int64_t spacing = (count - 2 * at_each_end) / scattered;
  Indices lines = index_range(0, at_each_end);
  // At uneven steps, so that they do not all fall on one place of a kernel's own tiles.
  for (int64_t i = 0; i < scattered; ++i)
    lines.push_back(at_each_end + i * spacing + static_cast<int64_t>(hash("", i) % spacing));
  std::ranges::copy(index_range(count - at_each_end, at_each_end), std::back_inserter(lines));
  return lines;
}

Reference sampled_tiles(Reference whole, double share) {
  Indices tiles = sampled_lines(whole.tile_count, share);
  whole.tile_count = std::ssize(tiles);
  whole.evaluate = [tiles = std::move(tiles), each = std::move(whole.evaluate)](
                       int64_t tile, const Sink& sink) { each(tiles[tile], sink); };
  return whole;
}

Reference blockwise_reference(int64_t count, std::function<Noisy(const Indices&)> compute,
                              int64_t terms) {
  const int64_t tile_size = divide_up(1 << 15, std::max<int64_t>(terms, 1));
  return {divide_up(count, tile_size),
          [count, tile_size, compute = std::move(compute)](int64_t tile, const Sink& sink) {
            const int64_t end = std::min((tile + 1) * tile_size, count);
            for_each_block(tile * tile_size, end, [&](int64_t first, int64_t length) {
              const Indices indices = index_range(first, length);
              sink(indices, compute(indices));
            });
          }};
}

Reference followed_by(Reference reference, std::function<Noisy(const Indices&, Noisy)> then) {
  for (auto* witness : {&reference.with_witness, &reference.with_rough_witness}) {
    if (!*witness) continue;
    *witness = [before = std::move(*witness), then](const Indices& at) {
      return then(at, before(at));
    };
  }
  if (reference.sample) {
    reference.sample = [before = std::move(reference.sample), then](double share) {
      return followed_by(before(share), then);
    };
  }
  reference.suspects = {};
  reference.evaluate = [before = std::move(reference.evaluate), then = std::move(then)](
                           int64_t tile, const Sink& sink) {
    before(tile, [&](const Indices& at, const Noisy& values) { sink(at, then(at, values)); });
  };
  return reference;
}

}  // namespace ulpgate
