// Writes new values into a step's inputs, and holds each input to what its case allows.
#pragma once

#include "reference/reference.h"
#include "tensor/fill.h"

namespace ulpgate {

struct Interval {
  double low;
  double high;

  // At a share from 0 to 1 of the way.
  double at(double share) const { return low * (1 - share) + high * share; }
  double reach() const { return high / 2 - low / 2; }
};

// From the lowest to the highest finite value. `low` is above `high` if there is none.
Interval finite_range(const Tensor& tensor);
bool has_fractions(const Tensor& tensor);

// Whether the problem has this input, and its op computes with it: no mask, index, scale, zero
// point or input of an epilogue.
bool is_operand(const Problem& problem, const std::string& name);

// Whether such an operand may leave the range of the values that its fill gave it.
bool is_free(const Problem& problem, const std::string& name, const Fill& fill);

// The fill of each input that the case draws. Literals and a graph's tensors have none.
using Fills = std::map<std::string, Fill>;

// All values are real ones, before any quantisation.
class InputWriter {
 public:
  InputWriter(const Problem& problem, const Tensors& inputs, const Arithmetic& arithmetic,
              const Fills& fills, uint64_t seed);

  // The inputs as they were, and the arithmetic.
  const Context& context() const { return context_; }
  const Problem& problem() const { return context_.problem; }

  // Whether the input is an operand, and may take more than one value.
  bool may_write(const std::string& name) const { return limits_.contains(name); }
  // What an input that may be written must stay within.
  Interval range(const std::string& name) const { return limits_.at(name).range; }
  // The smallest magnitude that it holds with all its precision, or the step of whole numbers.
  double finest(const std::string& name) const { return limits_.at(name).finest; }
  bool is_whole(const std::string& name) const { return limits_.at(name).whole; }
  bool holds(const std::string& name, Interval wanted) const;
  // `wanted`, moved and then narrowed as far as the range requires.
  Interval fit(const std::string& name, Interval wanted) const;

  // Values are clamped to the range, except for -inf. `value_at` gets an element's index, and a
  // share from 0 to 1 that is drawn for it. It runs on any thread.
  template <class ValueAt>
  void write(const std::string& name, ValueAt value_at) const {
    write_blocks(name, [&](int64_t first, std::vector<double>& shares) {
      for_each_index(shares.size(), [value_at, first, values = shares.data()](int64_t i) {
        values[i] = value_at(first + i, values[i]);
      });
    });
  }
  // The same, where `adjust` turns a block's shares into its values.
  void write_blocks(const std::string& name, const AdjustBlock& adjust) const;
  void draw(const std::string& name, Interval interval) const;
  // Gives those of the inputs that may be written values of about 1, which hide no error.
  void draw_ordinary(const Words& names) const;
  // The same for all whose fills set no bounds.
  void draw_free_inputs() const;

 private:
  struct Limits {
    Interval range;
    Interval stored;  // the same, before a scale and a zero point
    double finest;
    bool whole = false;
    bool free = false;
  };

  Limits limits_of(const std::string& name, const Fill* fill) const;

  Context context_;
  const Tensors& inputs_;
  uint64_t seed_;
  std::map<std::string, Limits> limits_;
};

}  // namespace ulpgate
