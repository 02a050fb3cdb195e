#include "judge/misreadings.h"

#include "judge/assess.h"
#include "ops/context.h"
#include "problem/quantisation.h"

namespace ulpgate {
namespace {

// Types whose bytes are taken for each other's.
const std::vector<std::pair<DType, DType>> look_alikes = {{DType::i8, DType::u8},
                                                          {DType::i4, DType::u4},
                                                          {DType::f8e4m3, DType::f8e4m3fnuz},
                                                          {DType::f8e5m2, DType::f8e5m2fnuz}};

Tensor rounded_to(DType dtype, const Tensor& tensor) {
  return Tensor::of(dtype, tensor.shape(), tensor.load(0, tensor.count()));
}

Tensor with_nibbles_swapped(const Tensor& tensor) {
  Tensor swapped = tensor.copy();
  for (int64_t i = 0; i + 1 < swapped.count(); i += 2)
    std::swap(swapped.bytes()[i], swapped.bytes()[i + 1]);
  return swapped;
}

std::vector<std::pair<Slip, Tensor>> misreadings_of(const Problem& problem, const std::string& name,
                                                    const Tensor& input) {
  std::vector<std::pair<Slip, Tensor>> all;
  if (const std::vector<Parameter> uses = uses_as_parameter(problem, name); !uses.empty()) {
    if (!uses.front().is_scale)
      all.emplace_back(Slip{Slip::Kind::ignores, name}, Tensor(input.dtype(), input.shape()));
    for (const DType narrow : {DType::bf16, DType::f16}) {
      if (uses.front().is_scale && info_of(narrow).digits < info_of(input.dtype()).digits)
        all.emplace_back(Slip{Slip::Kind::rounds, name, name_of(narrow)},
                         rounded_to(narrow, input));
    }
  }
  if (info_of(input.dtype()).bits == 4)
    all.emplace_back(Slip{Slip::Kind::swaps_nibbles, name}, with_nibbles_swapped(input));
  for (const auto& [one, other] : look_alikes) {
    if (input.dtype() != one && input.dtype() != other) continue;
    const DType taken_for = input.dtype() == one ? other : one;
    all.emplace_back(Slip{Slip::Kind::reads_as, name, name_of(taken_for)},
                     input.viewed_as(taken_for));
  }
  return all;
}

// `explains` tells whether the output is right for some inputs.
std::optional<Slip> find_misreading(const Context& context,
                                    const std::function<bool(const Context&)>& explains) {
  Tensors stored = context.inputs;
  for (const auto& [name, converted] : context.converted) stored.at(name) = converted.stored;
  const auto explained_by = [&](const Tensors& misread) {
    Tensors inputs = misread;
    inputs.insert(stored.begin(), stored.end());
    return explains(context_for(context.problem, inputs, context.model.arithmetic));
  };
  // A kernel may slip on one input, or in the same way on all that it can.
  std::map<std::pair<Slip::Kind, std::string>, Tensors> alike;
  for (const auto& [name, input] : stored) {
    for (const auto& [slip, misread] : misreadings_of(context.problem, name, input)) {
      if (explained_by({{name, misread}})) return slip;
      alike[{slip.kind, slip.value}].emplace(name, misread);
    }
  }
  for (const auto& [way, misread] : alike) {
    if (misread.size() < 2 || !explained_by(misread)) continue;
    return Slip{way.first, join(names_in(misread), " and "), way.second};
  }
  return std::nullopt;
}

// Whether the worst elements are what saturated_pairs.h would make of them.
bool pairs_saturated(const Context& context, const std::string& name, const Tensor& output,
                     const std::vector<Element>& worst) {
  const auto is_i8 = [](const auto& input) { return input.second.dtype == DType::i8; };
  if (worst.empty() || std::ranges::none_of(context.problem.inputs, is_i8)) return false;
  Indices indices;
  for (const Element& element : worst) indices.push_back(element.index);
  const auto right_with = [&](Saturation saturation) {
    Context trial = context;
    trial.saturation = saturation;
    const Reference reference = reference_for(trial, name);
    return reference.with_witness &&
           std::ranges::max(ScoredBlock(output, indices, reference.with_witness(indices)).z) <=
               z_limit;
  };
  return !right_with(Saturation::none) &&
         (right_with(Saturation::first_shifted) || right_with(Saturation::second_shifted));
}

// One or two values that went to the wrong neighbour fit almost any small change of the inputs.
bool shows_too_little(const Diagnosis& diagnosis) {
  const auto is_a_neighbour = [&](const Element& element) {
    return std::abs(element.actual - element.expected) <
           2 * half_gap(element.actual, element.expected, format_of(diagnosis.dtype));
  };
  return !diagnosis.worst.empty() && diagnosis.wrong <= 2 &&
         std::ranges::all_of(diagnosis.worst, is_a_neighbour);
}

}  // namespace

std::optional<Slip> find_slip(const Context& context, const std::string& name, const Tensor& output,
                              const Diagnosis& diagnosis,
                              const std::function<Reference(const Reference&)>& part_of) {
  if (shows_too_little(diagnosis)) return std::nullopt;
  if (pairs_saturated(context, name, output, diagnosis.worst))
    return Slip{Slip::Kind::saturates_pairs};
  Indices worst;
  for (const Element& element : diagnosis.worst) worst.push_back(element.index);
  return find_misreading(context, [&](const Context& trial) {
    const Reference reference = reference_for(trial, name);
    // The worst few rule nearly every guess out, at next to no cost.
    if (reference.with_witness && !worst.empty() &&
        std::ranges::max(ScoredBlock(output, worst, reference.with_witness(worst)).z) > z_limit)
      return false;
    return assess(part_of(reference), output, {}).verdict == Verdict::pass;
  });
}

}  // namespace ulpgate
