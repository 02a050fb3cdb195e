#include "formula/program.h"

namespace ulpgate {
namespace {

// The axes of two shapes fall into groups of equal size. Within each, the box spans a range of
// row-major positions, which the other shape's box must hold.
Box before_reshape(const Shape& from, const Shape& to, const Box& box) {
  Box before = Box::whole(from);
  for (size_t i = 0, j = 0; i < from.size() && j < to.size();) {
    size_t axis = i;
    int64_t in_from = from[i++];
    int64_t in_to = 1;
    int64_t first = 0;
    int64_t last = 0;
    while (in_from != in_to) {
      if (in_from < in_to) {
        in_from *= from[i++];
        continue;
      }
      first = first * to[j] + box.first[j];
      last = last * to[j] + box.first[j] + box.size[j] - 1;
      in_to *= to[j++];
    }
    // Down to the first axis on which the two ends differ. The later ones are whole.
    for (bool same = true; axis < i && same; ++axis) {
      in_from /= from[axis];
      before.first[axis] = first / in_from % from[axis];
      before.size[axis] = last / in_from % from[axis] - before.first[axis] + 1;
      same = before.size[axis] == 1;
    }
  }
  return before;
}

}  // namespace

std::optional<NodeId> shift_of_powers(const Program& program, const Node& node) {
  if (node.role != Node::Role::function) return std::nullopt;
  const std::vector<Use>& terms = program.nodes[node.uses.front().node].uses;
  const bool shifts = terms.size() == 2 && program.nodes[terms[1].node].largest_of == terms[0].node;
  return shifts ? std::optional(terms[1].node) : std::nullopt;
}

Box needed_box(const Program& program, const Node& node, size_t operand, const Box& box) {
  const Use& use = node.uses[operand];
  const Shape& shape = program.nodes[use.node].shape;
  if (node.reshapes) return before_reshape(shape, node.shape, box);
  Box needed = Box::whole(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto [along, first, step, count] = use.axes[axis];
    const bool mixed = along == mixed_axis;
    const int64_t one_end = mixed ? first : first + step * box.first[along];
    const int64_t other_end = mixed ? first + count - 1 : one_end + step * (box.size[along] - 1);
    needed.first[axis] = std::max<int64_t>(step > 0 ? one_end : other_end, 0);
    const int64_t end = std::min((step > 0 ? other_end : one_end) + 1, shape[axis]);
    needed.size[axis] = std::max<int64_t>(end - needed.first[axis], 0);
  }
  return needed;
}

Strides Site::steps_in_part(size_t i) const {
  const Strides in_part = dense_strides(parts_[i]->box.size);
  Strides steps(box.size.size());
  for (size_t axis = 0; axis < in_part.size(); ++axis) {
    const AxisUse& use = node.uses[i].axes[axis];
    if (use.axis != mixed_axis) steps[use.axis] += use.step * in_part[axis];
  }
  return steps;
}

Indices Site::places(size_t i) const {
  const Box& held = parts_[i]->box;
  const Strides in_part = dense_strides(held.size);
  int64_t corner = 0;
  for (size_t axis = 0; axis < in_part.size(); ++axis) {
    const AxisUse& use = node.uses[i].axes[axis];
    const int64_t moved = use.axis == mixed_axis ? 0 : use.step * box.first[use.axis];
    corner += (use.first + moved - held.first[axis]) * in_part[axis];
  }
  Indices all = offsets_of_range(0, box.count(), box.size, steps_in_part(i));
  for_each_index(all.size(), [corner, place = all.data()](size_t k) { place[k] += corner; });
  return all;
}

Values Site::aligned(size_t i) const {
  const Part& part = *parts_[i];
  const bool same = part.box.count() == box.count() && is_dense(box.size, steps_in_part(i));
  return same ? part.values : part.values.gather(places(i));
}

// Such an operand is loaded by its name, which also allows for a zero point.
bool Site::is_real_input(size_t i) const {
  return operand(i).role == Node::Role::input && operand(i).number == Number::real &&
         parts_[i] != nullptr && parts_[i]->values.stored() != nullptr;
}

SharedNoisy Site::as_noisy(size_t i, const Values& values) const {
  return values.noisy(context, operand(i).number == Number::real);
}

SharedNoisy Site::noisy(size_t i) const {
  if (needed(i).count() == 1) return cropped_noisy(i);
  return is_real_input(i) ? std::make_shared<Noisy>(context.load(operand(i).name, places(i)))
                          : as_noisy(i, aligned(i));
}

SharedNoisy Site::per_run(size_t i) const {
  Shape leading = needed(i).size;
  leading.insert(leading.begin(), box.size.size() - leading.size(), 1);
  while (!leading.empty() && leading.back() == 1) leading.pop_back();
  return std::equal(leading.begin(), leading.end(), box.size.begin()) ? cropped_noisy(i) : noisy(i);
}

Values Site::cropped(size_t i) const {
  return parts_[i] == nullptr ? Noisy::zeros(context.model.accumulator, 0)
                              : parts_[i]->cropped(needed(i));
}

SharedNoisy Site::cropped_noisy(size_t i) const {
  if (!is_real_input(i)) return as_noisy(i, cropped(i));
  return std::make_shared<Noisy>(
      context.load(operand(i).name, needed(i).places_in(parts_[i]->box)));
}

SharedNoisy Site::noisy_part(size_t i) const {
  if (!is_real_input(i)) return as_noisy(i, parts_[i]->values);
  return std::make_shared<Noisy>(
      context.load(operand(i).name, parts_[i]->box.places_in(Box::whole(operand(i).shape))));
}

}  // namespace ulpgate
