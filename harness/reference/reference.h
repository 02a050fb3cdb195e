#pragma once

#include <functional>
#include <limits>

#include "noise/sum.h"
#include "problem/problem.h"
#include "reference/dequantise.h"

namespace ulpgate {

struct Converted {
  Tensor stored;
  Conversion conversion;
  std::shared_ptr<const BlockValues> scales;
  std::shared_ptr<const BlockValues> zero_points;  // null if it has none

  // The zero point times the scale, at these elements.
  std::vector<double> shifts(const Indices& indices) const;
};

// For a diagnosis: sum as saturated_pairs.h says, with 128 added to one of two i8 operands.
enum class Saturation { none, first_shifted, second_shifted };

// A problem with its data, and the kernel's declared arithmetic. context_for makes one.
struct Context {
  const Problem& problem;
  Tensors inputs;  // as the op sees them
  NoiseModel model;
  std::map<std::string, Converted> converted = {};  // those that the kernel gets in another form
  Saturation saturation = Saturation::none;
  // Where a formula calls an op: the inputs that have noise, whose values are in `inputs` too.
  std::map<std::string, std::shared_ptr<const Noisy>> computed = {};
  std::optional<uint64_t> simulation = {};  // the seed, if that is in one of its simulations
  // For a diagnosis: the named values that are taken to be rounded. In a built-in op, "" is all.
  std::map<std::string, DType> rounded_values = {};
  std::string convention = {};  // and one of the op's `other_conventions`

  // Its entry in `converted`, if this is one of those inputs.
  const Converted* conversion_of(const Tensor& input) const;
  // And in `computed`.
  const Noisy* noise_of(const Tensor& input) const;
  Noisy load(const std::string& input, const Indices& indices) const;
  // The elements that broadcast to these positions of `shape`.
  Noisy load_broadcast(const std::string& input, const Indices& indices, const Shape& shape) const;
  // Marks a value whose error a whole row shares. A simulation moves it once for them all.
  Noisy shared(Noisy value) const;
  // Marks a factor that a kernel with narrow inputs rounds.
  Noisy operand(Noisy value, Conversion conversion = {}) const;
  // Marks the value that a kernel with narrow intermediates rounds. `may_round` knows it by `name`.
  Noisy intermediate(Noisy value, const std::string& name = "") const;
};

// Receives reference values and their positions in the output.
using Sink = std::function<void(const Indices&, const Noisy&)>;

// How to compute one output. It is made in tiles, on any thread, and never held whole.
// It refers to the context that it was made from.
struct Reference {
  int64_t tile_count = 0;
  std::function<void(int64_t tile, const Sink&)> evaluate = {};
  // Optional: chosen elements again, with the costly witness in their budget.
  std::function<Noisy(const Indices&)> with_witness = {};
  // Elements that share a row's sum share its error, and count as one.
  int64_t independent_errors = std::numeric_limits<int64_t>::max();
  // Of its sums of products.
  double flop = 0;
  // Optional: a reference for about this share of the work, every edge included.
  std::function<Reference(double share)> sample = {};
  // Optional, where sums are exact: a reference without the rows that `output` surely has right.
  std::function<Reference(const Tensor& output)> suspects = {};
  // Whether `with_witness` may widen the budget until it says nothing.
  bool witness_is_uncapped = false;
  // The share of its whole work that comes before any one tile, such as a long row's sums.
  double share_before_a_tile = 0;
  // Optional, where `with_witness` takes many references: its deviations within a factor of 30.
  std::function<Noisy(const Indices&)> with_rough_witness = {};
};

// About this share of [0, count), in order: some at each end, and others scattered between them.
Indices sampled_lines(int64_t count, double share);

// About this share of its tiles, the first and the last among them.
Reference sampled_tiles(Reference whole, double share);

// For an output of which any block of elements can be computed alone, each from so many `terms`.
Reference blockwise_reference(int64_t count, std::function<Noisy(const Indices&)> compute,
                              int64_t terms = 1);

// The same reference with `then` applied to each block.
Reference followed_by(Reference reference, std::function<Noisy(const Indices&, Noisy)> then);

}  // namespace ulpgate
