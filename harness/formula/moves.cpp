// The operations of a formula that move values, and their noise with them.
#include "formula/builder.h"

namespace ulpgate {
namespace {

using Role = Node::Role;

Values reshaped(const Site& site) {
  const Part& part = *site.part(0);
  if (part.box.count() == site.box.count()) return part.values;
  const Strides strides = dense_strides(part.box.size);
  Indices places =
      offsets(site.box.places_in(Box::whole(site.node.shape)), site.operand(0).shape, strides);
  int64_t corner = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis)
    corner += part.box.first[axis] * strides[axis];
  for (int64_t& place : places) place -= corner;
  return part.values.gather(places);
}

Values concatenated(const Site& site, int64_t axis) {
  Assembly whole(site.box, site.context, site.node.number == Number::real);
  for (size_t i = 0; i < site.node.uses.size(); ++i) {
    if (site.part(i) == nullptr) continue;
    Box place = site.needed(i);
    place.first[axis] -= site.node.uses[i].axes[axis].first;
    whole.add({place, site.cropped(i)});
  }
  return whole.finish();
}

Array with_new_axis(Array x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

}  // namespace

Array view(Array x, const Shape& shape, std::vector<AxisUse> axes) {
  Node node = {Role::move, x.number(), shape, {{x.id, std::move(axes)}}, [](const Site& site) {
                 return site.aligned(0);
               }};
  node.largest_of = x.node().largest_of;
  return x.builder->add(std::move(node));
}

Array reshape(Array x, Shape shape) {
  const int64_t count = element_count(x.shape());
  const std::string asked = format_list(shape);
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    if (std::ranges::min(shape) <= 0) reject("the size -1 of {} cannot be worked out", asked);
    *free = count / element_count(shape);
  }
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      element_count(shape) != count)
    reject("{} do not fill the shape {}", counted(count, "value"), asked);
  if (shape == x.shape()) return x;
  Node node = {Role::move, x.number(), shape, {{x.id}}, reshaped};
  node.reshapes = true;
  node.largest_of = x.node().largest_of;
  return x.builder->add(std::move(node));
}

Array transpose(Array x, Axes order) {
  const std::string asked = format_list(order);
  for (int64_t& axis : order) axis = normalised_axis(axis, x.shape());
  const Axes same = index_range(0, x.rank());
  if (!std::ranges::is_permutation(order, same)) reject("{} must name each axis once", asked);
  if (order == same) return x;
  Shape shape;
  std::vector<AxisUse> axes(order.size());
  for (const int64_t axis : order) {
    axes[axis] = {std::ssize(shape)};
    shape.push_back(x.shape()[axis]);
  }
  return view(x, shape, axes);
}

Array swapaxes(Array x, int64_t one, int64_t other) {
  Axes order = index_range(0, x.rank());
  const int64_t first = normalised_axis(one, x.shape());
  const int64_t second = normalised_axis(other, x.shape());
  std::swap(order[first], order[second]);
  return transpose(x, order);
}

Array broadcast_to(Array x, const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      !broadcasts_to(x.shape(), shape))
    reject("it does not broadcast to {}", format_list(shape));
  return view(x, shape, broadcast_use(x, shape).axes);
}

Array concatenate(const Arrays& parts, int64_t axis) {
  axis = normalised_axis(axis, parts.front().shape());
  Node node = {Role::move, Number::boolean, parts.front().shape(), {}, [axis](const Site& site) {
                 return concatenated(site, axis);
               }};
  int64_t length = 0;
  for (const Array& part : parts) {
    if (part.rank() == std::ssize(node.shape)) node.shape[axis] = part.shape()[axis];
    if (part.shape() != node.shape) reject("the shapes must be equal but for axis {}", axis);
    node.uses.push_back(broadcast_use(part, part.shape()));
    node.uses.back().axes[axis].first = -length;
    node.number = std::max(node.number, part.number());
    length += part.shape()[axis];
  }
  node.shape[axis] = length;
  return parts.front().builder->add(std::move(node));
}

Array stack(Arrays parts, int64_t axis) {
  const Shape shape = parts.front().shape();
  axis = normalised_axis(axis, Shape(shape.size() + 1));
  for (Array& part : parts) {
    if (part.shape() != shape) reject("the shapes must be equal");
    part = with_new_axis(part, axis);
  }
  return concatenate(parts, axis);
}

Array repeat(Array x, int64_t count, int64_t axis) {
  axis = normalised_axis(axis, x.shape());
  if (count < 0) reject("the count cannot be negative");
  Shape shape = x.shape();
  Shape apart = shape;
  apart.insert(apart.begin() + axis + 1, count);
  const Array copies = broadcast_to(with_new_axis(x, axis + 1), apart);
  shape[axis] *= count;
  return reshape(copies, shape);
}

Array arange(Builder& builder, int64_t count) {
  return builder.add({Role::constant, Number::integer, {count}, {}, [](const Site& site) {
                        const Indices numbers = index_range(site.box.first[0], site.box.size[0]);
                        return Noisy::input(site.context.model.accumulator,
                                            std::vector<double>(numbers.begin(), numbers.end()));
                      }});
}

Array triangle(Array x, int64_t offset, bool lower) {
  if (x.rank() == 0) reject("it needs at least one axis");
  const Shape shape = x.shape();
  const Array rows =
      with_new_axis(arange(*x.builder, shape[std::max<int64_t>(x.rank() - 2, 0)]), 1);
  const Array columns = arange(*x.builder, shape.back());
  const Array kept = compare(columns, rows + x.integer(offset), {lower, true, !lower});
  return where(kept, x, x.builder->constant(0, x.number()));
}

}  // namespace ulpgate
