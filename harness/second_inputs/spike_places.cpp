#include "second_inputs/spike_places.h"

#include <algorithm>
#include <numbers>
#include <unordered_set>

namespace ulpgate {
namespace {

// With more, the loss of one would drown in the rounding of bf16 probabilities.
constexpr int64_t most_in_a_row = 128;
// Of a large output only a sample of the rows is judged, so long rows repeat the same few shares.
constexpr int64_t elements_in_all_shares = 1 << 18;
constexpr int64_t smallest_block = 8;

// Without a library's logarithm, whose last bit may differ between machines.
int doublings(int64_t count) { return static_cast<int>(std::bit_width<uint64_t>(count)); }

// On both sides of each edge. First comes where the first block ends and the last one starts, for
// blocks of each power of two, and then the other edges, from the largest blocks down.
Indices block_edges(int64_t length, int64_t most) {
  Indices places;
  std::unordered_set<int64_t> known;
  const auto add = [&](int64_t edge) {
    if (std::ssize(places) < most && known.insert(edge).second)
      places.insert(places.end(), {edge, edge - 1});
  };
  const int64_t last = length - 1;
  for (int64_t block = 2; block <= last; block *= 2) {
    add(last / block * block);
    add(block);
  }
  for (int64_t block = int64_t{1} << doublings(length); block >= smallest_block; block /= 2) {
    for (int64_t edge = block; edge <= last && std::ssize(places) < most; edge += block) add(edge);
  }
  return places;
}

}  // namespace

SpikePlaces::SpikePlaces(int64_t length, int64_t rows)
    : length_(length),
      shares_(std::max<int64_t>(std::min(rows, elements_in_all_shares / (length + 1)), 1)),
      edges_(block_edges(length, shares_ * most_in_a_row)) {
  shares_ = std::clamp<int64_t>(std::ssize(edges_), 1, shares_);
}

Indices SpikePlaces::edges_of(int64_t row) const {
  Indices share;
  for (int64_t i = row % shares_; i < std::ssize(edges_); i += shares_) share.push_back(edges_[i]);
  return share;
}

// An end weighs about as much as the whole background, but no more than 2^14 of its terms. Far
// smaller terms would be absorbed by a sound kernel's running sum, all in one direction.
double SpikePlaces::end_height() const {
  return std::numbers::ln2 * std::clamp(doublings(length_), 8, 14);
}

// Among many edges, an end keeps about a sixteenth of the weight.
double SpikePlaces::edge_height() const {
  return end_height() - std::numbers::ln2 * doublings(std::ssize(edges_) / shares_ / 17);
}

// exp overflows f32 from 89, and is zero from -104. In f64 it is 710 and -746.
double overflowing_logit(DType accumulator) { return accumulator == DType::f64 ? 900 : 128; }

}  // namespace ulpgate
