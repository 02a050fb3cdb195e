// Seeded inputs. A seed must give the same bits in every release, on every machine: the
// generator uses only integer arithmetic and correctly rounded + - * / sqrt, never a library.
#pragma once

#include <cstdint>
#include <string_view>

#include "tensor/tensor.h"

namespace ulpgate {

struct Fill {
  enum class Kind {
    normal,     // mean, deviation
    uniform,    // low, high
    integers,   // low, high, both included
    constant,   // value
    lognormal,  // mu, sigma
    special,    // share
    probe,      // the largest magnitude of whole numbers that are never zero
    either,     // one value, the other
  };

  Kind kind = Kind::normal;
  double first = 0;
  double second = 1;

  bool operator==(const Fill&) const = default;
};

// The fills that a case may name, in the order of Fill::Kind.
inline const Words fill_names = {"normal",   "uniform",   "integers",
                                 "constant", "lognormal", "special"};

// May change the values from position `first` on, before they are rounded to the tensor's type.
using AdjustBlock = std::function<void(int64_t first, std::vector<double>& values)>;

// An element depends on its coordinates and not on the shape, so a smaller tensor is a corner
// of a larger one, wherever the batch axis is.
void fill_tensor(const Tensor& tensor, const Fill& fill, uint64_t seed, std::string_view name,
                 const AdjustBlock& adjust = {});

}  // namespace ulpgate
