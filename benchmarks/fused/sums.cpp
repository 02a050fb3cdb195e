// Reductions along rows, in the orders that kernels use and with the faults that they have.
#include <numeric>

#include "array.h"

namespace ulpgate::fused {
namespace {

using Floats = std::vector<float>;
// It may overwrite the terms.
using Order = float (*)(Floats&);

float in_sequence(Floats& terms) { return std::accumulate(terms.begin(), terms.end(), 0.F); }

float in_pairs(Floats& terms) {
  for (size_t step = 1; step < terms.size(); step *= 2) {
    for (size_t k = 0; k + step < terms.size(); k += 2 * step) terms[k] += terms[k + step];
  }
  return terms[0];
}

// Leaves the sum of each strided lane.
Floats& fold_lanes(Floats& terms, size_t lanes) {
  for (size_t k = lanes; k < terms.size(); ++k) terms[k % lanes] += terms[k];
  terms.resize(std::min(lanes, terms.size()));
  return terms;
}

// The total is stored in the type after each block.
float in_blocks(const Floats& terms, int64_t size, Type type) {
  float total = 0;
  for (int64_t first = 0; first < std::ssize(terms); first += size) {
    const auto end = terms.begin() + std::min<int64_t>(first + size, std::ssize(terms));
    total = round_as(type, total + std::accumulate(terms.begin() + first, end, 0.F));
  }
  return total;
}

// The faults come first, since they override a method.
const std::vector<std::pair<std::string, Order>> orders = {
    {"narrow_accumulator", [](Floats& terms) { return in_blocks(terms, 1, choices.narrow); }},
    {"narrow_partial_sums", [](Floats& terms) { return in_blocks(terms, 32, choices.narrow); }},
    {"sequential", in_sequence},
    {"reversed", [](Floats& terms) { return std::accumulate(terms.rbegin(), terms.rend(), 0.F); }},
    {"warp", [](Floats& terms) { return in_pairs(fold_lanes(terms, 32)); }},
    {"pairwise", in_pairs},
    {"blocks", [](Floats& terms) { return in_blocks(terms, 64, Type::f32); }},
    {"wide",
     [](Floats& terms) -> float { return std::accumulate(terms.begin(), terms.end(), 0.); }}};

int64_t without_dropped_tail(int64_t count) {
  return uses("dropped_tail") && count > 8 ? count / 8 * 8 : count;
}

// Sums of so many products. The switches are read once, since a matrix product has many sums.
class Adder {
 public:
  explicit Adder(int64_t count)
      : count_(without_dropped_tail(count)), repeats_(uses("repeated_term") && count > 16) {
    const auto chosen = std::ranges::find_if(orders, [](auto& order) { return uses(order.first); });
    if (chosen != orders.end()) order_ = chosen->second;
    fuses_ = uses("fma") && chosen == orders.end();
  }

  float dot(const Array& a, int64_t a_row, const Array& b, int64_t b_row) {
    terms_.assign(fuses_ ? 4 : count_, 0);
    for (int64_t k = 0; k < count_; ++k) {
      if (fuses_) {
        terms_[k % 4] = std::fma(a(a_row, k), b(b_row, k), terms_[k % 4]);
      } else {
        terms_[k] = a(a_row, k) * b(b_row, k);
      }
    }
    if (repeats_) terms_.push_back(a(a_row, 16) * b(b_row, 16));
    return order_(terms_);
  }

 private:
  int64_t count_;
  bool repeats_;
  bool fuses_;
  Order order_ = [](Floats& terms) { return in_sequence(fold_lanes(terms, 16)); };
  Floats terms_;
};

// PyTorch, too, sums 16-bit values in f32. But it has rounded each product before.
Array sums_in_f32(const Array& a, const Array& b) {
  if (a.type != Type::f32) return sums_in_f32(widened(a * b), 1);
  Adder adder(a.width);
  return tabulate(a.height, 1, [&](int64_t row, int64_t) { return adder.dot(a, row, b, row); });
}

Array factor(const Array& a) {
  if (!uses("tf32_products")) return a;
  return map(a, [](float x) -> float { return round_to_digits(x, 11, 0x1p-126); });
}

}  // namespace

Array sum(const Array& a, const Array& b) { return like(a, sums_in_f32(a, b)); }

Array mean(const Array& a, const Array& b) {
  return like(a, sums_in_f32(a, b) / (uses("padded_count") ? (a.width + 7) / 8 * 8 : a.width));
}

Array largest(const Array& a) {
  const int64_t count = without_dropped_tail(a.width);
  return like(a, tabulate(a.height, 1, [&](int64_t row, int64_t) {
                const auto first = a.values.begin() + row * a.width;
                return *std::max_element(first, first + count);
              }));
}

Array softmax(const Array& a) {
  const Array powers = exp(widened(a) - (uses("unshifted_exp") ? 0 : largest(a)));
  return like(a, powers / sum(powers));
}

Array logsumexp(const Array& a) {
  const Array top = uses("unshifted_exp") ? 0 : largest(a);
  return like(a, top + log(sum(exp(widened(a) - top))));
}

Array product(const Array& a, const Array& b) {
  const Array left = factor(a);
  const Array right = factor(b);
  Adder adder(a.width);
  return like(a, tabulate(a.height, b.height,
                          [&](int64_t i, int64_t j) { return adder.dot(left, i, right, j); }));
}

}  // namespace ulpgate::fused
