// The values of a part of a formula's tensor.
#pragma once

#include <mutex>

#include "reference/reference.h"

namespace ulpgate {

// A run of positions on each axis.
struct Box {
  Shape first;
  Shape size;

  static Box whole(const Shape& shape) { return {Shape(shape.size()), shape}; }
  int64_t count() const { return element_count(size); }
  // The smallest box that holds both.
  Box hull(const Box& other) const;
  // Where its elements lie in a dense array of `outer`, which holds it.
  Indices places_in(const Box& outer) const;
};

using SharedNoisy = std::shared_ptr<const Noisy>;

// An input's values stay in its own type for as long as they are only moved: weights would take
// several times their size as Noisy. Copies share the storage.
class Values {
 public:
  Values(Noisy noisy) : noisy_(std::make_shared<const Noisy>(std::move(noisy))) {}
  Values(Tensor stored, Conversion conversion)
      : stored_(std::move(stored)), conversion_(conversion) {}

  // Null if they were computed. Its shape means nothing.
  const Tensor* stored() const { return stored_ ? &*stored_ : nullptr; }
  Conversion conversion() const { return conversion_; }
  SharedNoisy noisy(const Context& context, bool is_real) const;
  Values gather(const Indices& places) const;

 private:
  SharedNoisy noisy_;
  std::optional<Tensor> stored_;
  Conversion conversion_;
};

// Row-major over the box.
struct Part {
  Box box;
  Values values;

  Values cropped(const Box& inner) const;
};

// Joins parts into one, on any thread.
class Assembly {
 public:
  Assembly(Box box, const Context& context, bool is_real)
      : box_(std::move(box)), context_(context), is_real_(is_real) {}

  void add(const Part& part);
  Values finish();

 private:
  Box box_;
  const Context& context_;
  bool is_real_;
  std::mutex mutex_;
  // The first, for as long as all parts are of one stored type, and then the second.
  std::optional<Values> stored_;
  std::optional<Noisy> noisy_;
};

}  // namespace ulpgate
