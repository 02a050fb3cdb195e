// NumPy's indexing: by integers, slices, None, ... and tensors of integers.
#include "formula/builder.h"
#include "formula/tokens.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

std::string called(const Node& node) { return node.name.empty() ? "a value" : node.name; }

bool is_within(double index, const IndexRange& range) {
  return (range.ignored && index == static_cast<double>(*range.ignored)) ||
         (index >= static_cast<double>(range.lowest) && index < static_cast<double>(range.size));
}

void require_within(double index, const IndexRange& range, const std::string& holder) {
  if (is_within(index, range)) return;
  reject("the index {}{} is out of range for {}, whose size is {}", index, holder, range.of,
         range.size);
}

IndexRange range_on(Array x, int64_t axis) {
  const int64_t size = x.shape()[axis];
  return {-size, size,
          fmt::format("axis {} of {} {}", axis, called(x.node()), format_list(x.shape()))};
}

// Operand 0 is the source, and each further one indexes one of its `axes`.
Values gathered(const Site& site, const Axes& axes) {
  const Strides in_source = dense_strides(site.part(0)->box.size);
  Indices places = site.places(0);
  Indices in_doubt;
  for (size_t i = 1; i <= axes.size(); ++i) {
    const int64_t size = site.operand(0).shape[axes[i - 1]];
    const Expected indices = site.part(i)->values.noisy(site.context, false)->expected();
    const Indices at = site.places(i);
    for (size_t k = 0; k < places.size(); ++k) {
      if (indices.error_bound[at[k]] + indices.deviation[at[k]] != 0) {
        in_doubt.push_back(static_cast<int64_t>(k));
        continue;
      }
      const auto index = static_cast<int64_t>(indices.value[at[k]]);
      places[k] += (index < 0 ? index + size : index) * in_source[axes[i - 1]];
    }
  }
  Values values = site.part(0)->values.gather(places);
  if (in_doubt.empty()) return values;
  Noisy partly = *values.noisy(site.context, site.node.number == Number::real);
  partly.assign(in_doubt, partly.gather(in_doubt).unspecified());
  return partly;
}

// `uses` are those of the source and then of the indices, which `axes` of the source take.
Array gather(Array x, const Shape& shape, std::vector<Use> uses, const Axes& axes) {
  for (size_t i = 0; i < axes.size(); ++i) {
    if (x.shape()[axes[i]] == 0 && element_count(shape) > 0)
      reject("no index is in range for {}", range_on(x, axes[i]).of);
    uses[0].axes[axes[i]] = {mixed_axis, 0, 1, x.shape()[axes[i]]};
    uses[i + 1].node = checked_indices({x.builder, uses[i + 1].node}, range_on(x, axes[i])).id;
    uses[i + 1].steers = true;
  }
  return x.builder->add({Role::move, x.number(), shape, std::move(uses),
                         [axes](const Site& site) { return gathered(site, axes); }});
}

bool is_array(const Subscript& subscript) { return std::holds_alternative<Array>(subscript); }

// With a subscript for each axis, and no ellipsis.
std::vector<Subscript> written_out(std::vector<Subscript> subscripts, int64_t rank) {
  const auto is_ellipsis = [](auto& each) { return std::holds_alternative<Ellipsis>(each); };
  const int64_t given = std::ranges::count_if(
      subscripts, [](auto& each) { return is_array(each) || std::holds_alternative<Slice>(each); });
  if (given > rank)
    reject("there are {} indices for {}", given,
           rank == 1 ? "1 axis" : fmt::format("{} axes", rank));
  if (std::ranges::count_if(subscripts, is_ellipsis) > 1) reject("only one ... is allowed");
  auto at = std::ranges::find_if(subscripts, is_ellipsis);
  if (at != subscripts.end()) at = subscripts.erase(at);
  subscripts.insert(at, rank - given, Slice());
  return subscripts;
}

// Whether the integers and tensors all stand side by side. Their axes then take their place in the
// result, and otherwise come first.
bool are_adjacent(const std::vector<Subscript>& subscripts) {
  const auto first = std::ranges::find_if(subscripts, is_array);
  return std::none_of(std::find_if_not(first, subscripts.end(), is_array), subscripts.end(),
                      is_array);
}

}  // namespace

AxisUse Slice::on(int64_t size) const {
  const int64_t by = step.value_or(1);
  if (by == 0) reject("a slice's step cannot be 0");
  const int64_t lowest = by > 0 ? 0 : -1;
  const auto bound = [&](std::optional<int64_t> given, bool upper) {
    if (!given) return upper ? size + lowest : lowest;
    return std::clamp(*given < 0 ? *given + size : *given, lowest, size + lowest);
  };
  const int64_t first = bound(start, by < 0);
  const int64_t span = (bound(stop, by > 0) - first) * (by > 0 ? 1 : -1);
  const int64_t count = span > 0 ? divide_up(span, std::abs(by)) : 0;
  return {0, first, count > 1 ? by : 1, count};
}

Array checked_indices(Array indices, const IndexRange& range) {
  if (indices.number() != Number::integer) {
    reject("an index must be an integer, and {} is {}", called(indices.node()),
           indices.number() == Number::boolean ? "a boolean; choose by where(mask, a, b)"
           : indices.node().role == Role::input
               ? R"(real; give it "dtype": "i32")"
               : R"(real; write // for /, or cast(floor(x), "i32"))");
  }
  if (indices.node().known) {
    require_within(*indices.node().known, range, "");
    return indices;
  }
  const std::string holder = indices.node().name.empty() ? "" : " in " + called(indices.node());
  const Array checked =
      elementwise(Role::move, Number::integer, {indices}, [range, holder](const Site& site) {
        const Values values = site.aligned(0);
        Expected all = values.noisy(site.context, false)->expected();
        // A simulation may step over an edge that the exact values keep to.
        if (site.simulation) {
          for (double& index : all.value) {
            if (!is_within(index, range)) index = 0;
          }
          return Values(Noisy::input(site.context.model.accumulator, all.value));
        }
        try {
          for (const double index : all.value) require_within(index, range, holder);
        } catch (const InputError& error) {
          reject_at(site.node.position, error.what());
        }
        return Values(values);
      });
  indices.builder->program.indices.push_back({indices.id, range.size, checked.id});
  return checked;
}

Array index(Array x, std::vector<Subscript> subscripts) {
  const bool adjacent = are_adjacent(subscripts);
  subscripts = written_out(std::move(subscripts), x.rank());
  Shape together;
  for (const Subscript& subscript : subscripts) {
    if (is_array(subscript)) together = broadcast(together, std::get<Array>(subscript).shape());
  }
  Shape shape = adjacent ? Shape() : together;
  std::optional<int64_t> first_axis = adjacent ? std::nullopt : std::optional<int64_t>(0);
  std::vector<Use> uses = {{x.id}};
  Axes indexed;
  for (const Subscript& subscript : subscripts) {
    const int64_t axis = std::ssize(uses[0].axes);
    if (std::holds_alternative<NewAxis>(subscript)) {
      shape.push_back(1);
    } else if (const auto* slice = std::get_if<Slice>(&subscript)) {
      AxisUse& use = uses[0].axes.emplace_back(slice->on(x.shape()[axis]));
      use.axis = std::ssize(shape);
      shape.push_back(use.count);
    } else {
      if (!first_axis) {
        first_axis = std::ssize(shape);
        shape.insert(shape.end(), together.begin(), together.end());
      }
      const Array indices = std::get<Array>(subscript);
      uses[0].axes.push_back({mixed_axis});
      if (indices.node().known) {
        const auto at =
            static_cast<int64_t>(*checked_indices(indices, range_on(x, axis)).node().known);
        uses[0].axes.back().first = at < 0 ? at + x.shape()[axis] : at;
        continue;
      }
      indexed.push_back(axis);
      uses.push_back(broadcast_use(indices, together));
      for (AxisUse& use : uses.back().axes) use.axis += use.axis == mixed_axis ? 0 : *first_axis;
    }
  }
  return indexed.empty() ? view(x, shape, uses[0].axes) : gather(x, shape, uses, indexed);
}

Array take_along_axis(Array x, Array indices, int64_t axis) {
  axis = normalised_axis(axis, x.shape());
  if (indices.rank() != x.rank()) reject("the indices must have as many axes as the values");
  Shape others = x.shape();
  others[axis] = 1;
  const Shape shape = broadcast(others, indices.shape());
  return gather(x, shape, {broadcast_use(x, shape), broadcast_use(indices, shape)}, {axis});
}

}  // namespace ulpgate
