#include "reference/term_by_term.h"

#include <algorithm>

#include "noise/tensor_cores.h"

namespace ulpgate {
namespace {

// A run of the depth, without its padding.
struct Run {
  int64_t end;
  Indices places = {};                  // in the depth
  std::array<Indices, 2> offsets = {};  // in a and in b
  // Padding is zeros to some kernels and absent to others, which differ at an infinity or NaN.
  bool is_unspecified = false;
};

// Of the sum at this position.
void for_each_run(const LoopNest& nest, const Position& at,
                  const std::function<void(const Run&)>& visit) {
  constexpr int64_t block = 1024;
  for (int64_t first = 0; first < turns_of(nest.depth); first += block) {
    Run run = {first};
    for (const Position& term : positions_of(nest.depth, first, block)) {
      if (const int64_t offset = nest.locate_b(at, term); offset >= 0) {
        run.places.push_back(run.end);
        run.offsets[0].push_back(at.a + term.a);
        run.offsets[1].push_back(offset);
      } else if (!std::isfinite(nest.a.at(at.a + term.a))) {
        run.is_unspecified = true;
      }
      ++run.end;
    }
    visit(run);
  }
}

// Padding takes the scale of the next term, or else of the last, so that it ends no unit's sum.
void add_unit_terms(const LoopNest& nest, const Run& run, UnitTerms& terms) {
  std::vector<double> scales(run.places.size(), 1);
  for (size_t i = 0; i < 2; ++i) {
    const Converted* apart = nest.scaled_afterwards[i];
    const Tensor& factor = apart != nullptr ? apart->stored : i == 0 ? nest.a : nest.b;
    const std::vector<double> values = factor.gather(run.offsets[i]);
    std::vector<double>& list = i == 0 ? terms.a : terms.b;
    list.resize(run.end);
    for (size_t k = 0; k < values.size(); ++k) list[run.places[k]] = values[k];
    if (apart == nullptr) continue;
    std::ranges::transform(scales, apart->scales->at(run.offsets[i]), scales.begin(),
                           std::multiplies());
  }
  for (size_t k = 0; k < scales.size(); ++k) terms.scales.resize(run.places[k] + 1, scales[k]);
  if (run.end == turns_of(nest.depth) && !terms.scales.empty())
    terms.scales.resize(run.end, +terms.scales.back());
}

}  // namespace

Noisy term_by_term(const LoopNest& nest, const NoiseModel& model, int64_t output_index,
                   Witness witness) {
  const Position at = nest.position_of(output_index);
  const double addend = nest.bias ? nest.bias->at(at.bias) : 0;
  const bool on_units = involves_tensor_cores(model);
  UnitTerms unit_terms = {.a = {}, .b = {}, .addend = addend};
  bool unspecified = false;
  const auto factors = [&](const auto& add) {
    for_each_run(nest, at, [&](const Run& run) {
      add(nest.a.gather(run.offsets[0]), nest.b.gather(run.offsets[1]));
      unspecified = unspecified || run.is_unspecified;
      if (on_units) add_unit_terms(nest, run, unit_terms);
    });
  };
  Noisy sum = sum_of_products(factors, addend, model, witness);
  if (on_units) {
    Triples<double> one = sum.as<double>();
    one.set(0, on_tensor_cores(one.get(0), unit_terms, model, witness));
    sum = Noisy(std::move(one));
  }
  // Kernels may sum the stored values, and take the zero points' share off afterwards. Each of
  // those two sums has about the noise of that share.
  for (size_t i = 0; i < 2 && witness == Witness::yes && !model.exact_sums; ++i) {
    if (!nest.zero_shifts[i]) continue;
    const auto shifts = [&](const auto& add) {
      for_each_run(nest, at, [&](const Run& run) {
        add(nest.zero_shifts[i](run.offsets[i]),
            (i == 0 ? nest.b : nest.a).gather(run.offsets[1 - i]));
      });
    };
    const Noisy share = sum_of_products(shifts, 0, {model.accumulator}, witness);
    sum = with_more_noise(sum, {2 * square(share.expected().deviation.front())});
  }
  return unspecified ? sum.unspecified() : sum;
}

}  // namespace ulpgate
