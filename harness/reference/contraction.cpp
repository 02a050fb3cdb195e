#include "reference/contraction.h"

#include <algorithm>

#include "noise/tensor_cores.h"
#include "reference/exactness.h"
#include "reference/operand_noise.h"
#include "reference/projection.h"
#include "reference/saturated_pairs.h"
#include "reference/term_by_term.h"
#include "reference/tile.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// Small matrices share a tile, up to about this many products.
constexpr int64_t tile_work = int64_t{1} << 24;

// Rows or columns: the first `count`, or those that are listed.
struct Lines {
  explicit Lines(int64_t first_few) : count(first_few) {}
  explicit Lines(Indices numbers) : count(std::ssize(numbers)), listed(std::move(numbers)) {}

  int64_t operator[](int64_t i) const { return listed.empty() ? i : listed[i]; }

  Positions positions(const std::vector<Loop>& loops, int64_t first, int64_t limit,
                      const Position& start) const {
    if (listed.empty()) return positions_of(loops, first, limit, start);
    Positions found;
    for (int64_t i = first; i < std::min(first + limit, count); ++i) {
      found.push_back(positions_of(loops, listed[i], 1, start).front());
    }
    return found;
  }

  // Those that a sample takes, and the others.
  std::pair<Lines, Lines> split(double share) const {
    const Indices sample = sampled_lines(count, share);
    Indices taken;
    Indices others;
    for (int64_t i = 0; i < count; ++i) {
      (taken.size() < sample.size() && sample[taken.size()] == i ? taken : others)
          .push_back((*this)[i]);
    }
    return {Lines(std::move(taken)), Lines(std::move(others))};
  }

  int64_t count;
  Indices listed;
};

// Some rows in some columns, in each of a run of batches.
struct Region {
  int64_t first_batch;
  int64_t batches;
  Lines rows;
  Lines columns;

  int64_t row_tiles() const { return divide_up(rows.count, tile_rows); }
  int64_t column_tiles() const { return divide_up(columns.count, tile_columns); }

  int64_t batches_per_tile(const LoopNest& nest) const {
    if (row_tiles() * column_tiles() != 1) return 1;
    const int64_t area = (rows.count + row_multiple) * (columns.count + column_multiple);
    return std::max<int64_t>(1, tile_work / area / (turns_of(nest.depth) + 64));
  }

  int64_t tile_count(const LoopNest& nest) const {
    return divide_up(batches, batches_per_tile(nest)) * row_tiles() * column_tiles();
  }

  void evaluate(const LoopNest& nest, const NoiseModel& model, int64_t tile,
                const Sink& sink) const {
    const int64_t first_column = tile % column_tiles() * tile_columns;
    const int64_t first_row = tile / column_tiles() % row_tiles() * tile_rows;
    const int64_t done = tile / column_tiles() / row_tiles() * batches_per_tile(nest);
    const int64_t count = std::min(batches_per_tile(nest), batches - done);
    for (const Position& batch : positions_of(nest.batch, first_batch + done, count)) {
      evaluate_tile(nest, model, rows.positions(nest.rows, first_row, tile_rows, batch),
                    columns.positions(nest.columns, first_column, tile_columns, {.b = batch.b}),
                    sink);
    }
  }
};

using Regions = std::vector<Region>;

// Strips of whole rows and of whole columns, so that each row and each column is met.
Regions sample_of(const Regions& regions, double share) {
  Regions strips;
  for (const Region& region : regions) {
    auto [rows, other_rows] = region.rows.split(share / 2);
    strips.push_back({region.first_batch, region.batches, std::move(rows), region.columns});
    strips.push_back({region.first_batch, region.batches, std::move(other_rows),
                      region.columns.split(share / 2).first});
  }
  return strips;
}

Regions suspects_of(const LoopNest& nest, const Tensor& output) {
  const int64_t batches = output.count() == 0 ? 0 : turns_of(nest.batch);
  std::vector<Indices> rows(batches);
  parallel_for(batches, [&](int64_t batch) {
    rows[batch] = rows_that_differ(nest, positions_of(nest.batch, batch, 1).front(), output);
  });
  Regions regions;
  for (int64_t batch = 0; batch < batches; ++batch) {
    if (!rows[batch].empty())
      regions.push_back({batch, 1, Lines(std::move(rows[batch])), Lines(turns_of(nest.columns))});
  }
  return regions;
}

Reference reference_over(const std::shared_ptr<const LoopNest>& nest, const NoiseModel& model,
                         Regions chosen) {
  const auto regions = std::make_shared<const Regions>(std::move(chosen));
  // A strided window skips that share of the terms.
  double flop_per_element = 2 * static_cast<double>(turns_of(nest->depth));
  for (const Window& window : nest->windows) flop_per_element /= window.divisor;
  Reference reference;
  Indices first_tiles;
  for (const Region& region : *regions) {
    first_tiles.push_back(reference.tile_count);
    reference.tile_count += region.tile_count(*nest);
    reference.flop += flop_per_element * region.batches * region.rows.count * region.columns.count;
  }
  reference.evaluate = [=](int64_t tile, const Sink& sink) {
    const int64_t region = std::ranges::upper_bound(first_tiles, tile) - first_tiles.begin() - 1;
    (*regions)[region].evaluate(*nest, model, tile - first_tiles[region], sink);
  };
  reference.with_witness = [=](const Indices& indices) {
    Noisy sums = Noisy::zeros(model.accumulator, indices.size());
    for (size_t i = 0; i < indices.size(); ++i) {
      sums.assign(i, term_by_term(*nest, model, indices[i], Witness::yes));
    }
    return sums;
  };
  reference.witness_is_uncapped = static_cast<bool>(TensorCores(model));
  reference.sample = [=](double share) {
    return reference_over(nest, model, sample_of(*regions, share));
  };
  return reference;
}

LoopNest::Shifts zero_shifts_of(const Tensor& factor, const Context& context) {
  const Converted* found = context.conversion_of(factor);
  if (found == nullptr || !found->zero_points) return {};
  return std::bind_front(&Converted::shifts, *found);
}

const Converted* if_scaled_afterwards(const Tensor& factor, const Context& context) {
  const Converted* found = context.conversion_of(factor);
  const std::optional<DType> taken = context.model.unit_operands;
  return found != nullptr && found->scales && !found->zero_points && taken &&
                 size_of(found->stored.dtype()) == size_of(*taken)
             ? found
             : nullptr;
}

NoiseModel model_for(const LoopNest& nest, const Context& context, bool in_parts) {
  NoiseModel model = context.model;
  if (nest.is_plain_sum) model.unit_operands.reset();
  model.arithmetic.intermediates = inner_type(model.arithmetic, partial_sums);
  model.summed_in_parts = (in_parts || model.arithmetic.may_round.contains(partial_sums)) &&
                          !model.arithmetic.intermediates.empty();
  const auto conversion = [&](const Tensor& operand) {
    const auto* found = context.conversion_of(operand);
    return found == nullptr ? Conversion() : found->conversion;
  };
  model.factors = {conversion(nest.a), conversion(nest.b)};
  model.addend = nest.bias ? conversion(*nest.bias) : Conversion();
  const bool rounded = model.factors[0].rounds || model.factors[1].rounds || model.addend.rounds;
  model.exact_sums = model.exact_sums || (model.judges_ties && model.arithmetic == Arithmetic() &&
                                          !rounded && sums_fit_f32(nest, turns_of(nest.depth)));
  return model;
}

}  // namespace

Reference contraction_reference(Contraction contraction, const Context& context, bool in_parts) {
  const auto nest = std::make_shared<LoopNest>(std::move(contraction));
  nest->zero_shifts = {zero_shifts_of(nest->a, context), zero_shifts_of(nest->b, context)};
  nest->scaled_afterwards = {if_scaled_afterwards(nest->a, context),
                             if_scaled_afterwards(nest->b, context)};
  nest->operand_noise = OperandNoise::of(*nest, context);
  const NoiseModel model = model_for(*nest, context, in_parts);
  Reference whole = reference_over(
      nest, model,
      {{0, turns_of(nest->batch), Lines(turns_of(nest->rows)), Lines(turns_of(nest->columns))}});
  if (context.saturation != Saturation::none) {
    return followed_by(std::move(whole), [=, &context](const Indices& at, const Noisy& sums) {
      const Noisy errors = Noisy::input(model.accumulator, saturation_errors(*nest, context, at));
      return where(errors, std::identity(), sums + errors, sums);
    });
  }
  if (context.model.exact_sums) {
    whole.suspects = [=](const Tensor& output) {
      return reference_over(nest, model, suspects_of(*nest, output));
    };
  }
  return whole;
}

}  // namespace ulpgate
