#include "tensor/digest.h"

#include <fmt/format.h>
#include <xxhash.h>

namespace ulpgate {

uint64_t hash(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t hash(std::string_view text, uint64_t seed) {
  return hash(std::as_bytes(std::span(text)), seed);
}

std::string digest(std::string_view text) { return fmt::format("{:016x}", hash(text)); }

std::string digest(const Tensors& tensors) {
  std::string parts;
  for (const auto& [name, tensor] : tensors) {
    parts += fmt::format("{}={:016x};", name, hash(tensor.bytes()));
  }
  return digest(parts);
}

}  // namespace ulpgate
