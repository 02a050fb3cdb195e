#include "judge/likeliest.h"

#include "judge/patterns.h"
#include "judge/rounding_places.h"
#include "judge/which_gpu.h"

namespace ulpgate {
namespace {

using Declaration = Diagnosis::Declaration;

// The variance of the errors, as a share of what a declaration predicts. That takes each value to
// lie at the foot of its binade, and so a real rounding has 0.54 of it.
constexpr double least_size = 0.08;
constexpr double greatest_size = 1.5;
// For a prediction that is a worst case.
constexpr double least_size_of_a_bound = 0.002;
constexpr size_t fewest_of_winograd = 64;
// The share of the squared errors that a GPU's model may leave. In another order they have the same
// drift, but scatter anew. A pattern in more than a bare sum is likelier a wrong constant.
constexpr double left_by_a_gpu = 0.5;
constexpr double left_of_a_pattern = 0.01;

// A 16-bit kernel does not round to the other 16-bit type.
bool is_plausible(const std::string& type, const Context& context) {
  return size_of(context.problem.dtype) != 2 || type == name_of(context.problem.dtype);
}

bool comes_closer(const Trials& trials, const Context& trial) {
  const Residual& own = trials.screen();
  return squares_of(trials.screen_under(trial), own) < 0.9 * squares_of(own, own);
}

// Those that apply to the problem, and that a real rounding may have failed to reproduce.
std::vector<Arithmetic> candidates(const Trials& trials) {
  const Context& context = trials.context();
  std::vector<Arithmetic> all;
  for (const std::string& type : trials.narrow_types()) {
    if (!is_plausible(type, context)) continue;
    for (const std::string& name : around_products(trials)) {
      if (!context.problem.has(name)) all.push_back(rounding_of(name, type));
    }
    // Of a kernel that rounds many inner results, the first at least can be reproduced.
    Context rounding_all = context;
    rounding_all.rounded_values = {{"", type_named(type)}};
    if (!context.problem.epilogue.empty() ||
        (context.problem.formula && comes_closer(trials, rounding_all)))
      all.push_back(rounding_of("", type));
  }
  if (!suits_tensor_cores(trials)) return all;
  for (const int64_t tile : {2, 4, 6}) all.push_back({.winograd_tile = tile});
  // They round computed operands too, so rounding the inputs gives only a part of the error.
  for (const Narrowing& way :
       trials.has_lone_sums() ? std::vector<Narrowing>() : narrowings(trials)) {
    const std::optional<Context> trial = way.applied_to(context);
    if (trial && comes_closer(trials, *trial)) all.push_back(way.declared);
  }
  return all;
}

std::optional<Declaration> truncating_accumulator(const Trials& trials) {
  const Trend outward = overall_trend(trials.sample(), Trend::On::sign);
  if (!suits_tensor_cores(trials) || !outward.stands_out(0.1) || outward.coefficient > 0)
    return std::nullopt;
  if (std::optional<Declaration> of_a_gpu = likeliest_gpu(trials, left_by_a_gpu)) return of_a_gpu;
  const Arithmetic added = {.truncating_block = 8};
  if (!trials.context().model.arithmetic.tensor_cores.empty() ||
      size_beside(trials.sample(), trials.sample_under(trials.allowing(added))) <
          least_size_of_a_bound)
    return std::nullopt;
  return trials.declaration(added, false);
}

}  // namespace

std::optional<Declaration> likeliest_declaration(const Trials& trials, bool has_pattern) {
  // A bare sum that truncates has a pattern: its errors all point toward zero.
  if (has_pattern && !trials.has_lone_sums())
    return suits_tensor_cores(trials) ? likeliest_gpu(trials, left_of_a_pattern) : std::nullopt;
  std::optional<Declaration> truncating = truncating_accumulator(trials);
  if (truncating || has_pattern) return truncating;
  if (const int64_t off = count_off(trials.sample()); off > 0 && off < fewest_off)
    return std::nullopt;
  // The more of its prediction the errors use, the less a declaration allows beyond them.
  std::multimap<double, Arithmetic, std::greater<>> by_size;
  for (const Arithmetic& added : candidates(trials)) {
    const Residual wider = trials.sample_under(trials.allowing(added));
    const double size = size_beside(trials.sample(), wider);
    // Winograd's prediction is by a tile's largest values, so most errors are far below it. Those
    // of its transformed weights are shared.
    const bool has_its_shape =
        added.winograd_tile > 0
            ? size >= least_size_of_a_bound && wider.size() >= fewest_of_winograd
            : size >= least_size && is_unbiased(wider, trials.output().shape()) && is_spread(wider);
    if (has_its_shape && size <= greatest_size &&
        !follows_the_answers(trials.sample(), wider, size))
      by_size.emplace(size, added);
  }
  for (const auto& [size, added] : by_size) {
    if (std::optional<Declaration> declaration = trials.declaration(added, false))
      return declaration;
  }
  return std::nullopt;
}

}  // namespace ulpgate
