// The operations of a formula along axes. Each moves its axes to the end, and works on runs.
#include "formula/builder.h"
#include "noise/roundings.h"

namespace ulpgate {
namespace {

using Role = Node::Role;
using OfRuns = std::function<Noisy(const Noisy&, size_t runs, const NoiseModel&)>;

Axes chosen_axes(Array x, const Along& along) {
  Axes axes = along.axes.value_or(index_range(0, x.rank()));
  for (int64_t& axis : axes) axis = normalised_axis(axis, x.shape());
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) reject("an axis is named twice");
  return axes;
}

int64_t run_length(Array x, const Along& along) {
  return element_count(RowLayout(x.shape(), chosen_axes(x, along)).along);
}

// Of an operand whose first axes are the node's own, and whose others it needs whole.
Use run_use(Array x, int64_t leading) {
  Use use = {x.id};
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    use.axes.push_back(axis < leading ? AxisUse{axis} : AxisUse{mixed_axis, 0, 1, x.shape()[axis]});
  return use;
}

NoiseModel model_of(const Site& site) {
  NoiseModel model = {site.context.model.accumulator};
  model.exact_sums = site.node.number != Number::real;
  return model;
}

Noisy on_runs(const Site& site, size_t runs, const OfRuns& function) {
  return function(*site.cropped_noisy(0), runs, model_of(site));
}

Noisy sums_at(const Site& site) {
  return site.piece ? sum_of_pieces(site.piece_count, site.piece, model_of(site))
                    : on_runs(site, site.box.count(), sums);
}

// `choose` gives one element of each run, and the same from those that it chose of its pieces.
Noisy choices_at(const Site& site, Noisy (*choose)(const Noisy&, size_t runs)) {
  if (!site.piece) return choose(*site.cropped_noisy(0), site.box.count());
  Noisy chosen = Noisy::zeros(site.context.model.accumulator, site.piece_count);
  for (int64_t i = 0; i < site.piece_count; ++i) chosen.assign(i, choose(site.piece(i), 1));
  return choose(chosen, 1);
}

Array reduce(Array x, const Along& along, Role role, Number number,
             const std::function<Noisy(const Site&)>& function) {
  const Axes axes = chosen_axes(x, along);
  Axes order = index_range(0, x.rank());
  std::erase_if(order, [&](int64_t axis) { return std::ranges::binary_search(axes, axis); });
  const int64_t kept = std::ssize(order);
  order.insert(order.end(), axes.begin(), axes.end());
  const Array rows = transpose(x, order);
  Shape shape = rows.shape();
  shape.resize(kept);
  Node node = {role, number, shape, {run_use(rows, kept)}, function};
  node.takes_pieces = run_length(x, along) > longest_whole_row;
  node.flop_per_element = static_cast<double>(run_length(x, along));
  const Array result = x.builder->add(std::move(node));
  return along.keepdims ? reshape(result, RowLayout(x.shape(), axes).across) : result;
}

Array scan(Array x, int64_t axis, Role role, Number number, const OfRuns& function) {
  const Array rows = swapaxes(x, axis, -1);
  Node node = {role,
               number,
               rows.shape(),
               {run_use(rows, x.rank() - 1)},
               [function](const Site& site) {
                 return on_runs(site, site.box.count() / site.box.size.back(), function);
               },
               {x.rank() - 1}};
  node.run = node.shape.back();
  return swapaxes(x.builder->add(std::move(node)), axis, -1);
}

}  // namespace

Array sum(Array x, const Along& along) {
  const Array total =
      reduce(x, along, Role::reduction, std::max(x.number(), Number::integer), sums_at);
  const Program& program = x.builder->program;
  const std::optional<NodeId> shift = shift_of_powers(program, x.node());
  if (!shift || element_count(program.nodes[*shift].shape) != element_count(total.shape()) ||
      program.nodes[*program.nodes[*shift].largest_of].role == Role::input)
    return total;
  // The denominator of a softmax inside a longer kernel.
  return elementwise(Role::arithmetic, Number::real,
                     {total, reshape({x.builder, *shift}, total.shape())},
                     [](const Site& site) -> Values {
                       if (!site.simulation) return site.aligned(0);
                       return through_logsumexp(*site.noisy(0), *site.noisy(1));
                     });
}

Array mean(Array x, const Along& along) {
  return sum(x, along) * x.real(1 / static_cast<double>(run_length(x, along)));
}

Array var(Array x, const Along& along, int64_t ddof) {
  const Array centred = x - mean(x, {along.axes, true});
  const int64_t divisor = std::max<int64_t>(run_length(x, along) - ddof, 0);
  return sum(centred * centred, along) * x.real(1 / static_cast<double>(divisor));
}

Array max(Array x, const Along& along) {
  const Array largest = reduce(x, along, Role::choice, x.number(),
                               [](const Site& site) { return choices_at(site, largest_of_runs); });
  largest.node().largest_of = x.id;
  return largest;
}

Array min(Array x, const Along& along) {
  return reduce(x, along, Role::choice, x.number(), [](const Site& site) {
    return choices_at(site,
                      [](const Noisy& all, size_t runs) { return -largest_of_runs(-all, runs); });
  });
}

Array logsumexp(Array x, const Along& along) {
  // Any shift gives the same result, so it has no noise, and is 0 where it is not finite. Kernels
  // that shift by +inf give NaN.
  const Array shift =
      reduce(x, {along.axes, true}, Role::choice, Number::real, [](const Site& site) {
        const Noisy largest = choices_at(site, maxima).without_noise();
        const Noisy usable = where(largest, is_not_finite, largest.constant(0), largest);
        return unspecified_where(
            largest, [](double value) { return value == INFINITY; }, usable);
      });
  shift.node().largest_of = x.id;
  const Array rest = log(reduce(exp(x - shift), along, Role::reduction, Number::real, sums_at));
  return rest + reshape(shift, rest.shape());
}

Array softmax(Array x, int64_t axis) {
  const Along rows = {Axes{axis}, true};
  const Array powers = exp(x - max(x, rows));
  powers.node().is_written = true;
  return powers / sum(powers, rows);
}

Array cumsum(Array x, int64_t axis) {
  return scan(x, axis, Role::reduction, std::max(x.number(), Number::integer), running_sums);
}

Array sort(Array x, int64_t axis) {
  return scan(x, axis, Role::choice, x.number(),
              [](const Noisy& all, size_t runs, auto&) { return sorted_runs(all, runs); });
}

}  // namespace ulpgate
