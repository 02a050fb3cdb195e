// Seeded choices for generated problems, aimed where bugs live.
#pragma once

#include <random>

#include "tensor/shape.h"

namespace ulpgate {

// It uses no distribution of the standard library, whose results differ between libraries.
class CaseRng {
 public:
  enum class Empty { never, sometimes };

  explicit CaseRng(uint64_t seed, Empty empty = Empty::sometimes) : engine_(seed), empty_(empty) {}

  // Both ends are included.
  int64_t between(int64_t low, int64_t high);
  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <class Item>
  Item pick(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  // Often 1, or on or beside a multiple of a vector's length; seldom 0.
  int64_t size(int64_t largest);
  // With about `most_elements` at most.
  Shape shape(int64_t rank, int64_t most_elements);
  // A shape that broadcasts to this one.
  Shape broadcasting_to(Shape shape);

 private:
  std::mt19937_64 engine_;
  Empty empty_;
};

}  // namespace ulpgate
