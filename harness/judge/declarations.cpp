#include "judge/declarations.h"

#include <algorithm>

#include "formula/guesses.h"
#include "judge/rounding_places.h"

namespace ulpgate {
namespace {

using Declaration = Diagnosis::Declaration;

constexpr size_t most_values_named = 4;
// A running total that is rounded more often than this is a narrow accumulator, and not split-K.
constexpr int64_t shortest_part = 32;

Rounding declared_or_named(const Trials& trials, const Arithmetic& added, Slip slip) {
  const std::optional<Declaration> declaration =
      added == Arithmetic() ? std::nullopt : trials.declaration(added, true);
  return declaration ? Rounding{declaration} : Rounding{.slip = std::move(slip)};
}

// It has f16's digits, and is the likelier where no tensor is f16.
bool is_tf32(const Arithmetic& added, const Trials& trials) {
  const Words factors = around_products(trials);
  return trials.context().problem.dtype != DType::f16 && trials.context().problem.formula &&
         std::ranges::all_of(added.may_round, [&](const auto& value) {
           return value.second == "f16" && contains(factors, value.first);
         });
}

// The squared errors, less the output's own rounding, which would drown those of a coarse output.
double excess_of(const Residual& residual, const Residual& own) {
  Residual beyond = residual;
  for (Point& point : beyond) point.error = std::max(std::abs(point.error) - point.half_gap, 0.0);
  return squares_of(beyond, own);
}

std::optional<Declaration> of_rounded_factors(const Trials& trials) {
  if (!trials.context().problem.formula || !suits_tensor_cores(trials)) return std::nullopt;
  for (const auto& [type, digits_of] :
       {std::pair("tf32", DType::f16), std::pair("bf16", DType::bf16)}) {
    Context trial = trials.context();
    trial.rounded_values = {{all_factors, digits_of}};
    if (trials.reproduces(trial, evidence_of_a_rounding))
      return trials.declaration({.inputs = type}, true);
  }
  return std::nullopt;
}

// `partial_sums` is for products, and not for a formula's reductions.
bool strikes_a_product(const Slip& slip, const Trials& trials) {
  const Problem& problem = trials.context().problem;
  if (!problem.formula) return trials.has_lone_sums();
  const std::set<int64_t> lengths = tried_product_lengths(problem, trials.name());
  return slip.terms == 0 ? !lengths.empty() : lengths.contains(slip.terms);
}

}  // namespace

Rounding find_rounded_inputs(const Trials& trials) {
  for (const Narrowing& way : narrowings(trials)) {
    const std::optional<Context> trial = way.applied_to(trials.context());
    if (!trial || !trials.reproduces(*trial, evidence_of_a_rounding) ||
        !trials.suits_the_others(*trial))
      continue;
    return declared_or_named(
        trials, way.declared,
        {way.cuts ? Slip::Kind::cuts : Slip::Kind::rounds, join(way.inputs, " and "), way.type});
  }
  return {};
}

// Rounds one more value at a time, for as long as that brings the reference closer.
Rounding find_rounded_values(const Trials& trials) {
  const Residual& own = trials.screen();
  Context closest = trials.context();
  Arithmetic added;
  double least = excess_of(own, own);
  Words names = roundable(trials);
  std::erase(names, partial_sums);
  while (added.may_round.size() < most_values_named) {
    std::optional<std::pair<std::string, std::string>> next;
    Fit fit;
    for (const std::string& name : names) {
      for (const std::string& type : trials.narrow_types()) {
        Context trial = closest;
        if (!trial.rounded_values.emplace(name, type_named(type)).second) continue;
        const Residual residual = trials.screen_under(trial);
        const double squares = excess_of(residual, own);
        if (squares >= (next ? least : least * 0.9)) continue;
        least = squares;
        next = {name, type};
        fit = fit_of(own, residual);
      }
    }
    if (!next) break;
    closest.rounded_values.emplace(next->first, type_named(next->second));
    if (!looser(rounding_of(next->first, next->second), closest.model.arithmetic)) continue;
    added.may_round.insert(*next);
    // Each further name was the best of many.
    if (!fit.reproduces(evidence_of_a_rounding * static_cast<double>(added.may_round.size())))
      continue;
    const auto tf32 =
        is_tf32(added, trials) ? trials.declaration({.inputs = "tf32"}, false) : std::nullopt;
    if (const auto declaration = tf32 ? tf32 : trials.declaration(added, true))
      return {declaration};
  }
  if (const auto declaration = of_rounded_factors(trials)) return {declaration};
  for (const std::string& type : trials.narrow_types()) {
    closest.rounded_values = {{"", type_named(type)}};
    if (trials.reproduces(closest, evidence_of_a_slip))
      return declared_or_named(trials, rounding_of("", type),
                               {Slip::Kind::rounds, "its inner results", type});
  }
  return {};
}

std::optional<Declaration> declaration_of(const Slip& slip, const Trials& trials) {
  if (!suits_tensor_cores(trials)) return std::nullopt;
  if (slip.kind == Slip::Kind::truncating_accumulator)
    return trials.declaration({.truncating_block = slip.number}, false);
  const bool in_parts =
      slip.kind == Slip::Kind::narrow_parts ||
      (slip.kind == Slip::Kind::narrow_accumulator && slip.number >= shortest_part);
  if (!in_parts || !strikes_a_product(slip, trials)) return std::nullopt;
  const auto of_totals = slip.number == 1 && trials.has_lone_sums()
                             ? trials.declaration(rounding_of("", slip.value), true)
                             : std::nullopt;
  return of_totals ? of_totals : trials.declaration(rounding_of(partial_sums, slip.value), true);
}

}  // namespace ulpgate
