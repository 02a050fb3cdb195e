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

Hashes hashes_of(const Tensors& tensors) {
  Hashes hashes;
  for (const auto& [name, tensor] : tensors) hashes[name] = hash(tensor.bytes());
  return hashes;
}

std::string digest(const Hashes& hashes) {
  std::string parts;
  for (const auto& [name, bits] : hashes) parts += fmt::format("{}={:016x};", name, bits);
  return digest(parts);
}

std::string digest(const Tensors& tensors) { return digest(hashes_of(tensors)); }

}  // namespace ulpgate
