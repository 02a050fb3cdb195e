// How far rounding alone can move the end result of a case of steps.
#pragma once

#include "graph/evaluate.h"

namespace ulpgate {

// The outputs of one op, or of every step of a graph, in f64.
Tensors exact_results(const Instance& instance, const Tensors& inputs);

class Ensemble {
 public:
  // Runs the case in f64, and four more times with every step's outputs perturbed.
  Ensemble(const Instance& instance, const Arithmetic& declared);

  const Ending& exact() const { return exact_; }

  // The end result's element that is furthest from the f64 run's.
  struct Gap {
    std::string tensor = {};
    std::vector<int64_t> element = {};
    double size = 0;
    double spread = 0;
  };

  // In units of the spread.
  Gap widest_gap(const Ending& ending) const;
  // The largest gap of those that are outside the tolerance, if any is.
  std::optional<Gap> miss(const Ending& ending, const Tolerance& tolerance) const;
  // Whether correct kernels can be expected to meet it.
  bool can_meet(const Tolerance& tolerance) const;
  double largest_spread() const;
  // The values that are NaN or infinite, and are not so in the f64 run.
  int64_t count_not_finite(const Ending& ending) const;

 private:
  template <class Visit>
  void for_each_element(Visit visit) const;

  DType dtype_;
  Ending exact_;
  std::map<std::string, std::vector<double>> spreads_;
};

}  // namespace ulpgate
