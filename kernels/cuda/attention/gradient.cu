// Attention's gradient, from what a forward pass saves: y in its own type, and the log-sum-exp.
//
//   p = exp(score - lse)     delta = rowsum(dy * y)     ds = p * (dy v' - delta) * slope
//   dq = ds k                dk = ds' q                 dv = p' dy
//
// Each of the three has a launch that computes p again, in which a thread owns a row of the result.
// So no two threads add to one value, and the bits are the same in every call.
#include "cuda/attention/tiles.cuh"
#include "cuda/rows.cuh"

namespace ulpgate::kernels::cuda {
namespace {

enum class Of { q, k, v };

struct Backward {
  Attention attention;
  Heads dy;
  Heads lse;
  Heads delta;
};

// Adds what one head of the queries gives to the thread's row.
template <class Real>
__device__ void add_head(const Backward& backward, Of input, const Piece& piece, int64_t head,
                         PerChannel<Real>& sums) {
  const Attention& attention = backward.attention;
  const Matrix q = attention.q.at(piece.sequence, head);
  const Matrix k = attention.k.at(piece.sequence, head / attention.group_size());
  const Matrix v = attention.v.at(piece.sequence, head / attention.group_size());
  const Matrix dy = backward.dy.at(piece.sequence, head);
  const auto saved = [&](const Heads& values, int64_t query) {
    return load<Real>(values.data, values.at(piece.sequence, head).offset(query, 0));
  };
  const bool by_query = input == Of::q;
  const Band band = attention.band(piece.sequence);
  const auto seen = [&](Span rows) {
    return by_query ? band.keys_of(rows) : band.queries_of(rows);
  };
  for_each_tile<Real>(
      seen(piece.rows), seen({piece.row, piece.row + 1}), [&](const Tile<Real>& tile) {
        PerRow<Real> weights = tile.dots(by_query ? q : k, piece.row, by_query ? k : q);
        PerRow<Real> dp = {};
        if (input != Of::v) dp = tile.dots(by_query ? dy : v, piece.row, by_query ? v : dy);
        for (int i = 0; i < tile_length; ++i) {
          if (!tile.sees(i)) continue;
          const int64_t query = by_query ? piece.row : tile.first + i;
          const int64_t key = by_query ? tile.first + i : piece.row;
          const Real score = attention.score(weights[i]);
          const Real p =
              relative_exp(score + attention.bias<Real>(piece.sequence, head, query, key),
                           saved(backward.lse, query));
          weights[i] = input == Of::v
                           ? attention.as_operand(p)
                           : p * (dp[i] - saved(backward.delta, query)) * attention.slope(score);
        }
        const Matrix& factor = input == Of::v ? dy : (by_query ? k : q);
        tile.add_weighted(weights, factor, piece.first_channel, sums);
      });
}

template <class Real>
__global__ void differentiate(const __grid_constant__ Backward backward, Of input, Heads result) {
  // A head of the keys serves a group of the queries' heads.
  const int64_t heads = input == Of::q ? 1 : backward.attention.group_size();
  for (int64_t number = blockIdx.x; number < Piece::count(result); number += gridDim.x) {
    const Piece piece(result, number);
    PerChannel<Real> sums = {};
    for (int64_t i = 0; i < heads; ++i)
      add_head(backward, input, piece, piece.head * heads + i, sums);
    piece.write(result, sums);
  }
}

// The op is not given y, so this runs the forward pass for it.
Backward prepare(const Call& call) {
  const Attention attention(call);
  const Array dy = by_head(call, call.input("dy"));
  const Type real = accumulator_of(attention.operand_type);
  const Sizes per_query = {attention.q.batch, attention.q.count, attention.q.length, 1};
  const Array y = scratch(call, attention.operand_type, dy.layout.shape);
  const Array lse = scratch(call, real, per_query);
  const Array delta = scratch(call, real, per_query);
  attend(attention, Heads(y), Heads(lse));
  sum(call, dy, delta, y);
  return {attention, Heads(dy), Heads(lse), Heads(delta)};
}

void attention_grad(const Call& call) {
  const Backward backward = prepare(call);
  for (const sdk::TensorView& output : call.outputs()) {
    if (output.count() == 0) continue;
    const Of input = output.name() == "dq" ? Of::q : (output.name() == "dk" ? Of::k : Of::v);
    const Heads result(call, output);
    with_accumulator(output.type(), [&](auto real) {
      launch(differentiate<decltype(real)>, blocks_for(Piece::count(result)), rows_per_block,
             backward, input, result);
    });
  }
}

}  // namespace

Kernels attention_grad_kernels() { return {{"attention_grad", attention_grad}}; }

}  // namespace ulpgate::kernels::cuda
