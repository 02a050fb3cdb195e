// Digests are stored in baselines: what goes into them can never change.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tensor/tensor.h"

namespace ulpgate {

// XXH3, 64 bits.
uint64_t hash(std::span<const std::byte> bytes, uint64_t seed = 0);
uint64_t hash(std::string_view text, uint64_t seed = 0);

// 16 hexadecimal digits.
std::string digest(std::string_view text);
// Of the tensors' bits in logical order, whatever layout the kernel saw.
using Hashes = std::map<std::string, uint64_t>;
Hashes hashes_of(const Tensors& tensors);
std::string digest(const Hashes& hashes);
std::string digest(const Tensors& tensors);

}  // namespace ulpgate
