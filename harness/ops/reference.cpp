#include "ops/reference.h"

namespace ulpgate {

Noisy Context::load(const std::string& input, const Indices& indices) const {
  return operand(Noisy::input(model.dtype, inputs.at(input).gather(indices)));
}

Noisy Context::operand(Noisy value) const {
  if (!rounds_inputs(model) || model.exact_sums) return value;
  return rounded(value, narrow_format(model.arithmetic.inputs));
}

Noisy Context::load_broadcast(const std::string& input, const Indices& indices,
                              const Shape& shape) const {
  const Shape& own = problem.shape(input);
  return load(input,
              own == shape ? indices : offsets(indices, shape, broadcast_strides(own, shape)));
}

Noisy Context::intermediate(const Noisy& value) const {
  const std::string& type = model.arithmetic.intermediates;
  return type.empty() ? value : rounded(value, narrow_format(type));
}

Reference blockwise_reference(int64_t count, std::function<Noisy(const Indices&)> compute,
                              int64_t terms) {
  const int64_t tile_size = divide_up(1 << 15, std::max<int64_t>(terms, 1));
  return {divide_up(count, tile_size),
          [count, tile_size, compute = std::move(compute)](int64_t tile, const Sink& sink) {
            const int64_t first = tile * tile_size;
            for_each_block(std::min(tile_size, count - first), [&](Indices indices) {
              for (int64_t& index : indices) index += first;
              sink(indices, compute(indices));
            });
          }};
}

Reference followed_by(Reference reference, std::function<Noisy(const Indices&, Noisy)> then) {
  if (reference.with_witness) {
    reference.with_witness = [before = std::move(reference.with_witness), then](const Indices& at) {
      return then(at, before(at));
    };
  }
  reference.evaluate = [before = std::move(reference.evaluate), then = std::move(then)](
                           int64_t tile, const Sink& sink) {
    before(tile, [&](const Indices& at, const Noisy& values) { sink(at, then(at, values)); });
  };
  return reference;
}

}  // namespace ulpgate
