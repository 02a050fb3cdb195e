#include "graph/ensemble.h"

#include <algorithm>

#include "ops/context.h"

namespace ulpgate {
namespace {

constexpr int perturbed_runs = 4;

// Run 0 is not perturbed.
Ending wide_run(const Instance& instance, const Tensors& case_inputs, uint64_t run,
                const Arithmetic& declared = {}) {
  // A 16-bit tensor's own rounding is far more than 16 of the accumulator's.
  const double least_reach = std::max(16 * accumulator_format(instance.dtype).unit_roundoff(),
                                      format_of(instance.dtype).unit_roundoff());
  uint64_t draws = 0;
  return evaluate_graph(
      instance, case_inputs,
      [&](const GraphStep&, int64_t, const Problem& problem, const Tensors& inputs) {
        Context context = context_for(problem, inputs);
        Tensors outputs = reference_outputs(context, DType::f64);
        if (run == 0) return outputs;
        // Two narrowed operands each move a product.
        context.model.arithmetic = declared;
        const auto narrowed = declared_rounding(context.model);
        const double reach = std::max(least_reach, narrowed ? 2 * narrowed->unit_roundoff() : 0);
        for (const auto& [name, output] : outputs) {
          const Tensor factors(DType::f64, output.shape());
          fill_tensor(factors, {Fill::Kind::uniform, 1 - reach, 1 + reach},
                      ++draws * (perturbed_runs + 1) + run, name);
          for (int64_t i = 0; i < output.count(); ++i)
            output.data<double>()[i] *= factors.data<double>()[i];
        }
        return outputs;
      });
}

}  // namespace

Tensors exact_results(const Instance& instance, const Tensors& inputs) {
  if (instance.source->graph) return wide_run(instance, inputs, 0).written;
  const Problem problem = problem_of(instance);
  return reference_outputs(context_for(problem, inputs), DType::f64);
}

template <class Visit>
void Ensemble::for_each_element(Visit visit) const {
  for (const auto& [name, exact] : exact_.results) {
    for (int64_t i = 0; i < exact.count(); ++i) visit(name, i, exact.at(i), spreads_.at(name)[i]);
  }
}

Ensemble::Ensemble(const Instance& instance, const Arithmetic& declared) : dtype_(instance.dtype) {
  const Tensors inputs = make_inputs(instance, problem_of(instance));
  exact_ = wide_run(instance, inputs, 0);
  for (const auto& [name, exact] : exact_.results) spreads_[name].resize(exact.count());
  for (int run = 1; run <= perturbed_runs; ++run) {
    const Ending perturbed = wide_run(instance, inputs, run, declared);
    for_each_element([&](const std::string& name, int64_t i, double exact, double) {
      spreads_[name][i] += square(perturbed.results.at(name).at(i) - exact) / perturbed_runs;
    });
  }
  // Four runs say little about one element. A loss keeps the widest spread so far, and the elements
  // of any other tensor share theirs.
  for (auto& [name, spreads] : spreads_) {
    const bool over_time = name == "losses" && !exact_.losses.empty();
    double shared = 0;
    for (const double variance : spreads)
      shared += over_time ? 0 : variance / static_cast<double>(spreads.size());
    for (size_t i = 0; i < spreads.size(); ++i) {
      if (over_time) shared = std::max(shared, spreads[i]);
      spreads[i] =
          std::max(std::sqrt(std::max(shared, spreads[i])),
                   format_of(dtype_).unit_roundoff() * std::abs(exact_.results.at(name).at(i)));
    }
  }
}

Ensemble::Gap Ensemble::widest_gap(const Ending& ending) const {
  Gap widest = {.spread = 1};
  for_each_element([&](const std::string& name, int64_t i, double exact, double spread) {
    const double size = std::abs(ending.results.at(name).at(i) - exact);
    if (size * widest.spread > widest.size * spread)
      widest = {name, coordinates(i, exact_.results.at(name).shape()), size, spread};
  });
  return widest;
}

std::optional<Ensemble::Gap> Ensemble::miss(const Ending& ending,
                                            const Tolerance& tolerance) const {
  std::optional<Gap> worst;
  for_each_element([&](const std::string& name, int64_t i, double exact, double spread) {
    const double actual = ending.results.at(name).at(i);
    if (tolerance.accepts(actual, exact, dtype_) ||
        (worst && std::abs(actual - exact) <= worst->size))
      return;
    worst = {name, coordinates(i, exact_.results.at(name).shape()), std::abs(actual - exact),
             spread};
  });
  return worst;
}

bool Ensemble::can_meet(const Tolerance& tolerance) const {
  bool can = true;
  for_each_element([&](const std::string&, int64_t, double exact, double spread) {
    can = can && tolerance.accepts(exact + spread / 2, exact, dtype_);
  });
  return can;
}

int64_t Ensemble::count_not_finite(const Ending& ending) const {
  int64_t count = 0;
  for_each_element([&](const std::string& name, int64_t i, double exact, double) {
    count += std::isfinite(exact) && !std::isfinite(ending.results.at(name).at(i)) ? 1 : 0;
  });
  return count;
}

double Ensemble::largest_spread() const {
  double largest = 0;
  for_each_element([&](const std::string&, int64_t, double, double spread) {
    largest = std::max(largest, spread);
  });
  return largest;
}

}  // namespace ulpgate
