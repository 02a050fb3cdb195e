#include "problem/case_rng.h"

#include <algorithm>

namespace ulpgate {

int64_t CaseRng::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
}

int64_t CaseRng::size(int64_t largest) {
  if (empty_ == Empty::sometimes && one_in(60)) return 0;
  if (one_in(8) || largest <= 1) return 1;
  if (one_in(2)) return between(2, one_in(2) ? largest : std::min<int64_t>(largest, 12));
  const int64_t block = int64_t{4} << between(0, 4);
  const int64_t multiple = block * between(1, std::max<int64_t>(largest / block, 1));
  const int64_t beside = multiple + between(-1, 1);
  return beside <= largest + 1 ? beside : between(2, largest);
}

Shape CaseRng::shape(int64_t rank, int64_t most_elements) {
  Shape sizes(rank);
  for (int64_t axis = rank; axis-- > 0;) {
    // Leave the outer axes some room.
    sizes[axis] = size(most_elements >> (2 * axis));
    most_elements /= std::max<int64_t>(sizes[axis], 1);
  }
  return sizes;
}

Shape CaseRng::broadcasting_to(Shape shape) {
  if (one_in(3)) return shape;
  for (int64_t& size : shape) size = one_in(2) ? 1 : size;
  if (one_in(3)) shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
  return shape;
}

}  // namespace ulpgate
