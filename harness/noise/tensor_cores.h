// What a GPU's matrix unit adds to the noise of a sum of products. docs/tensor-cores.md derives it.
#pragma once

#include "noise/sum.h"

namespace ulpgate {

namespace sdk {
struct MatrixUnit;
}

// The type in which a unit takes operands of these types, if they are not all integers.
std::optional<DType> unit_operand_type(const std::vector<DType>& types);

// One sum's operands in the order of its depth, with zeros for padding.
struct UnitTerms {
  std::vector<double> a;
  std::vector<double> b;
  // If not empty, what each product is to be multiplied by. A unit's sum ends where this changes.
  std::vector<double> scales = {};
  double addend = 0;
};

// The units that a kernel has declared, for the operands of one problem.
class TensorCores {
 public:
  explicit TensorCores(const NoiseModel& model) : TensorCores(model, model.arithmetic) {}
  TensorCores(const NoiseModel& model, const Arithmetic& declared);

  // False where the GPU has no unit for the operands' type.
  explicit operator bool() const { return !units_.empty(); }
  bool takes_tf32() const;
  bool has_short_accumulator() const;
  bool flushes() const;
  bool adds_like(const TensorCores& other) const;

  // For sums of `depth` terms, zeros included.
  Noisy widened(Noisy sums, const SumTotals& totals, int64_t depth) const;
  // The witness runs the unit itself.
  Triple<double> widened(Triple<double> sum, const UnitTerms& terms, Witness witness) const;
  // What the first unit makes of the sum, less the exact value.
  double error_of(const UnitTerms& terms) const;

 private:
  // The terms that pass through one truncating accumulator.
  int64_t run_of(const sdk::MatrixUnit& unit, int64_t depth) const;
  Triple<double> noise(double products, double squares, double addend, double count,
                       int64_t depth) const;
  double lopsided_loss(const sdk::MatrixUnit& unit, const std::vector<double>& products,
                       double addend) const;

  std::vector<const sdk::MatrixUnit*> units_;
  DType operands_ = {};
  int64_t promote_every_ = 0;
};

// Whether `on_tensor_cores` has anything to do.
bool involves_tensor_cores(const NoiseModel& model);
// One sum with the noise of the declared units, and the value of the emulated one.
Triple<double> on_tensor_cores(Triple<double> sum, const UnitTerms& terms, const NoiseModel& model,
                               Witness witness);

}  // namespace ulpgate
