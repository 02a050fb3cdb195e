// What the noise of a contraction's operands adds to its sums, where a formula has computed them.
// Each share is one more product of matrices, such as var(a) times the squares of b.
#pragma once

#include "reference/loop_nest.h"

namespace ulpgate {

class OperandNoise {
 public:
  // Null if no operand has noise.
  static std::shared_ptr<const OperandNoise> of(const LoopNest& nest, const Context& context);

  // For the sums of these rows in these columns, which must come in that order.
  Sink added_to(const Sink& sink, const Positions& rows, const Positions& columns) const;

 private:
  double roundoff_ = 0;
  // With a deviation, in unit roundoffs, or an error bound in the place of an operand.
  std::vector<LoopNest> of_deviations_;
  std::vector<LoopNest> of_bounds_;
  const Noisy* bias_ = nullptr;
};

}  // namespace ulpgate
