#include "formula/guesses.h"

#include "noise/decisions.h"

namespace ulpgate {

Noisy as_a_factor(const Noisy& x, DType digits_of, DType accumulator) {
  std::vector<double> powers = x.values();
  for (double& power : powers)
    power = std::isnormal(static_cast<float>(power)) ? std::exp2(std::logb(power)) : 1;
  const Noisy binades = Noisy::input(accumulator, powers);
  return cast_as_guessed(x / binades, digits_of) * binades;
}

bool tries_wrong_sums(const Node& node) {
  constexpr double most_flop = 1e7;
  return node.role == Node::Role::product &&
         node.flop_per_element * static_cast<double>(element_count(node.shape)) <= most_flop;
}

}  // namespace ulpgate
