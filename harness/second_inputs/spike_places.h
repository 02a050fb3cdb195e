// Where along a row its spikes go, and how high they are.
//
// Kernels lose or repeat an element at a row's ends and at the edges of their blocks. So every row
// has a spike at each end, and the places beside block edges are dealt out among the rows.
#pragma once

#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace ulpgate {

class SpikePlaces {
 public:
  SpikePlaces(int64_t length, int64_t rows);

  // This row's share of the places beside block edges.
  Indices edges_of(int64_t row) const;
  // Of a logit above the rest of its row: at an end, and at an edge.
  double end_height() const;
  double edge_height() const;

 private:
  int64_t length_;
  int64_t shares_;
  Indices edges_;
};

// A logit whose exponential overflows this accumulator, and whose negative's is zero in it.
double overflowing_logit(DType accumulator);

}  // namespace ulpgate
