// Plain loops, which the compiler vectorises for the widest instruction set that this CPU has.
// They give the same bits on each: no multiply-add is fused, and every sum has one order.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace ulpgate {

// Of the target that Highway chose.
size_t vector_bytes();

#ifdef __x86_64__
template <class Work>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw"), gnu::flatten]] auto with_avx512(Work work) {
  return work();
}

template <class Work>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(Work work) {
  return work();
}
#endif

template <class Work>
auto vectorised(Work work) {
#ifdef __x86_64__
  if (const size_t bytes = vector_bytes(); bytes >= 32)
    return bytes == 64 ? with_avx512(work) : with_avx2(work);
#endif
  return work();
}

// No call may depend on another.
template <class Body>
void for_each_index(size_t count, Body body) {
  vectorised([=] {
#pragma omp simd
    for (size_t i = 0; i < count; ++i) body(i);
  });
}

template <class Test>
int64_t count_where(size_t count, Test test) {
  return vectorised([=] {
    int64_t found = 0;
    for (size_t i = 0; i < count; ++i) found += test(i) ? 1 : 0;
    return found;
  });
}

// From zero, in a fixed number of interleaved lanes.
template <class Term, class Fold>
double fold_over(size_t count, Term term, Fold fold) {
  constexpr size_t width = 32;
  if (count < width) {
    double result = 0;
    for (size_t i = 0; i < count; ++i) result = fold(result, term(i));
    return result;
  }
  return vectorised([=] {
    std::array<double, width> lanes = {};
    size_t first = 0;
    for (; first + lanes.size() <= count; first += lanes.size()) {
#pragma omp simd
      for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = fold(lanes[i], term(first + i));
    }
    double result = 0;
    for (size_t i = first; i < count; ++i) result = fold(result, term(i));
    for (const double lane : lanes) result = fold(result, lane);
    return result;
  });
}

template <class Term>
double sum_over(size_t count, Term term) {
  return fold_over(count, term, [](double sum, double value) { return sum + value; });
}

// At least zero. NaNs are passed over.
template <class Term>
double max_over(size_t count, Term term) {
  return fold_over(count, term,
                   [](double most, double value) { return value > most ? value : most; });
}

// Adds the sum of each column of a block to its total. term(value, row, column) gives the terms.
template <class Term>
void add_down_columns(std::span<const double> block, size_t width, double* totals, Term term) {
  vectorised([=] {
    const auto at = [=](size_t row, size_t i) { return term(block[row * width + i], row, i); };
    size_t row = 0;
    for (; (row + 3) * width < block.size(); row += 4) {
#pragma omp simd
      for (size_t i = 0; i < width; ++i)
        totals[i] += (at(row, i) + at(row + 1, i)) + (at(row + 2, i) + at(row + 3, i));
    }
    for (; row * width < block.size(); ++row) {
      for (size_t i = 0; i < width; ++i) totals[i] += at(row, i);
    }
  });
}

}  // namespace ulpgate
