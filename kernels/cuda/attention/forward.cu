// Attention that stores no scores. The softmax is online: when a tile of keys raises a query's
// largest score, its sums so far are scaled down to match.
#include "cuda/attention/tiles.cuh"
#include "cuda/rows.cuh"

namespace ulpgate::kernels::cuda {
namespace {

template <class Real>
struct OnlineSoftmax {
  // Turns a tile's scores into weights for its values.
  __device__ void absorb(const Attention& attention, PerRow<Real>& scores) {
    Real raised = largest;
    for (const Real score : scores) raised = Larger()(raised, score);
    const Real shrink = relative_exp(largest, raised);
    largest = raised;
    Real added = 0;
    for (Real& score : scores) {
      const Real power = relative_exp(score, largest);
      added += power;
      score = attention.as_operand(power);
    }
    total = total * shrink + added;
    for (Real& sum : sums) sum *= shrink;
  }

  Real largest = -INFINITY;
  Real total = 0;
  PerChannel<Real> sums = {};
};

template <class Real>
__device__ void attend_piece(const Attention& attention, const Piece& piece, const Heads& y,
                             const Heads& lse) {
  const Matrix q = attention.q.at(piece.sequence, piece.head);
  const Matrix k = attention.k.at(piece.sequence, piece.head / attention.group_size());
  const Matrix v = attention.v.at(piece.sequence, piece.head / attention.group_size());
  const Band band = attention.band(piece.sequence);
  OnlineSoftmax<Real> softmax;
  for_each_tile<Real>(band.keys_of(piece.rows), band.keys_of({piece.row, piece.row + 1}),
                      [&](const Tile<Real>& tile) {
                        PerRow<Real> scores = tile.dots(q, piece.row, k);
                        for (int i = 0; i < tile_length; ++i) {
                          scores[i] = tile.sees(i)
                                          ? attention.score(scores[i]) +
                                                attention.bias<Real>(piece.sequence, piece.head,
                                                                     piece.row, tile.first + i)
                                          : -INFINITY;
                        }
                        if (tile.sees_any()) softmax.absorb(attention, scores);
                        tile.add_weighted(scores, v, piece.first_channel, softmax.sums);
                      });
  for (Real& sum : softmax.sums) sum = softmax.total == 0 ? 0 : sum / softmax.total;
  piece.write(y, softmax.sums);
  if (lse.data.address != nullptr && piece.first_channel == 0 && piece.rows.holds(piece.row)) {
    store(lse.data, lse.at(piece.sequence, piece.head).offset(piece.row, 0),
          softmax.largest + std::log(softmax.total));
  }
}

template <class Real>
__global__ void attend_pieces(const __grid_constant__ Attention attention, Heads y, Heads lse) {
  for (int64_t number = blockIdx.x; number < Piece::count(y); number += gridDim.x) {
    attend_piece<Real>(attention, Piece(y, number), y, lse);
  }
}

}  // namespace

void attend(const Attention& attention, const Heads& y, const Heads& lse) {
  if (Piece::count(y) == 0) return;
  with_accumulator(y.data.type, [&](auto real) {
    launch(attend_pieces<decltype(real)>, blocks_for(Piece::count(y)), rows_per_block, attention, y,
           lse);
  });
}

Kernels attention_kernels() {
  return {{"attention", [](const Call& call) {
             attend(Attention(call), Heads(call, call.output()),
                    call.has_output("lse") ? Heads(call, call.output("lse")) : Heads());
           }}};
}

}  // namespace ulpgate::kernels::cuda
