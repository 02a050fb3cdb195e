#include "formula/values.h"

#include "tensor/codec.h"

namespace ulpgate {

Box Box::hull(const Box& other) const {
  Box both = *this;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    both.first[axis] = std::min(first[axis], other.first[axis]);
    both.size[axis] =
        std::max(first[axis] + size[axis], other.first[axis] + other.size[axis]) - both.first[axis];
  }
  return both;
}

Indices Box::places_in(const Box& outer) const {
  const Strides strides = dense_strides(outer.size);
  int64_t corner = 0;
  for (size_t axis = 0; axis < size.size(); ++axis)
    corner += (first[axis] - outer.first[axis]) * strides[axis];
  if (is_dense(size, strides)) return index_range(corner, count());
  Indices places = offsets_of_range(0, count(), size, strides);
  for (int64_t& place : places) place += corner;
  return places;
}

SharedNoisy Values::noisy(const Context& context, bool is_real) const {
  if (noisy_) return noisy_;
  Noisy exact = Noisy::input(context.model.accumulator, stored_->load(0, stored_->count()));
  return std::make_shared<const Noisy>(is_real ? context.operand(std::move(exact), conversion_)
                                               : std::move(exact));
}

Values Values::gather(const Indices& places) const {
  if (noisy_) return noisy_->gather(places);
  if (stored_->is_mapped())
    return {Tensor::of(stored_->dtype(), {std::ssize(places)}, stored_->gather(places)),
            conversion_};
  const Tensor gathered(stored_->dtype(), {std::ssize(places)});
  with_bits(gathered.dtype(), [&]<class Bits>(Bits) {
    std::ranges::transform(places, gathered.data<Bits>(),
                           [from = stored_->data<Bits>()](int64_t place) { return from[place]; });
  });
  return {gathered, conversion_};
}

Values Part::cropped(const Box& inner) const {
  return inner.size == box.size ? values : values.gather(inner.places_in(box));
}

void Assembly::add(const Part& part) {
  const Indices places = part.box.places_in(box_);
  const Tensor* given = part.values.stored();
  if (given != nullptr && given->is_mapped())
    return add({part.box, {given->copy(), part.values.conversion()}});
  const std::scoped_lock lock(mutex_);
  if (given != nullptr && !stored_ && !noisy_)
    stored_.emplace(Tensor(given->dtype(), box_.size), part.values.conversion());
  if (given != nullptr && stored_ && stored_->stored()->dtype() == given->dtype() &&
      stored_->conversion() == part.values.conversion()) {
    return with_bits(given->dtype(), [&]<class Bits>(Bits) {
      Bits* const whole = stored_->stored()->data<Bits>();
      for (size_t i = 0; i < places.size(); ++i) whole[places[i]] = given->data<Bits>()[i];
    });
  }
  if (!noisy_) {
    noisy_ = stored_ ? *std::exchange(stored_, std::nullopt)->noisy(context_, is_real_)
                     : Noisy::zeros(context_.model.accumulator, box_.count());
  }
  noisy_->assign(places, *part.values.noisy(context_, is_real_));
}

Values Assembly::finish() {
  if (stored_) return *stored_;
  return noisy_ ? std::move(*noisy_) : Noisy::zeros(context_.model.accumulator, 0);
}

}  // namespace ulpgate
