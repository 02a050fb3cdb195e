// What the .cu files offer. It names no CUDA type, so its users serve the GPU and cuda-host alike.
#pragma once

#include <ulpgate/plugin.hpp>

#include "cuda/array.h"

namespace ulpgate::kernels::cuda {

enum class Fault { none, zero_blocks, missing_barrier, overrun };
enum class Reduction { tree, atomic };

// For the problem in hand.
inline Fault fault = Fault::none;
inline Reduction reduction = Reduction::tree;

// In place, no thread may write an element that another has yet to read.
enum class InPlace { no, yes };

// By op.
using Kernels = std::map<std::string, sdk::Kernel>;

Kernels attention_kernels();
Kernels attention_grad_kernels();
Kernels elementwise_kernels();
Kernels normalizing_kernels();
Kernels reducing_kernels();

// These broadcast their inputs, and convert among f32, f16 and bf16. An absent input is zero.
void copy(const Array& x, const Array& y);
void add(const Array& a, const Array& b, const Array& y);
void multiply(const Array& a, const Array& b, const Array& y);
void divide(const Array& x, int64_t divisor, const Array& y);

// An i32 vector in scratch memory.
Array repeated(const sdk::Host& host, int32_t value, int64_t count);

// Sums over the axes along which y broadcasts to x. A factor that is given multiplies x first.
void sum(const sdk::Host& host, const Array& x, const Array& y, const Array& factor = {});

}  // namespace ulpgate::kernels::cuda
