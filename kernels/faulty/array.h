// What the kernels here compute with: dense arrays of numbers that round like an accumulator.
#pragma once

#include <cmath>
#include <compare>

#include "common/layout.h"
#include "faulty/planting.h"

namespace ulpgate::kernels::faulty {

// An f32, or an f64 while `wide` is set, so that each kernel is written once.
struct Real {
  static inline bool wide = false;

  Real(double exact = 0) : value(wide ? exact : static_cast<float>(exact)) {}

  friend Real operator+(Real a, Real b) { return a.value + b.value; }
  friend Real operator-(Real a, Real b) { return a.value - b.value; }
  friend Real operator*(Real a, Real b) { return a.value * b.value; }
  friend Real operator/(Real a, Real b) { return a.value / b.value; }
  friend Real operator-(Real a) { return -a.value; }
  auto operator<=>(const Real&) const = default;

  double value;
};

using Reals = std::vector<Real>;

struct Array {
  explicit Array(const Sizes& sizes)
      : shape(sizes), layout(Layout::dense(sizes)), values(layout.count()) {}

  int64_t count() const { return std::ssize(values); }
  Real& operator[](int64_t index) { return values[index]; }
  Real operator[](int64_t index) const { return values[index]; }
  // The element that broadcasts to a position in `space`.
  Real at(int64_t index, const Sizes& space) const { return values[layout.offset(index, space)]; }

  Sizes shape;
  Layout layout;
  Reals values;
};

// One call's data. The outputs start as zeros.
struct Work {
  const sdk::Call& call;
  std::map<std::string, Array> arrays;

  bool has(const std::string& name) const { return arrays.contains(name); }
  Array& operator[](const std::string& name) { return arrays.at(name); }
};

using Math = std::function<void(Work&)>;
std::map<std::string, Math>& kernels();

struct Register {
  Register(const std::vector<std::string>& ops, const Math& math) {
    for (const std::string& op : ops) kernels()[op] = math;
  }
};

// In the order that the chosen method gives; by default in 16 lanes.
Real dot(const Reals& a, const Reals& b);
Real sum(const Reals& terms);
// The same in a matrix product or a convolution, which kernels may split along its depth.
Real deep_dot(const Reals& a, const Reals& b);
// For each element of `to`, those of `from` that it broadcasts to.
std::vector<Reals> group_by_broadcast(const Array& from, const Sizes& to);
void sum_broadcast(const Array& from, Array& to);

Real exp(Real x);
Real divide(Real a, Real b);
// The largest, or NaN if there is one.
Real largest(const Reals& values);

}  // namespace ulpgate::kernels::faulty
