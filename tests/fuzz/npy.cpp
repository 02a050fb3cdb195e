// For libFuzzer; docs/development.md has the command.
#include "tensor/npy.h"

#include <cstdlib>

#include "support/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const std::string written = ulpgate::to_npy(ulpgate::parse_npy({data, size}));
    if (ulpgate::to_npy(ulpgate::parse_npy(written)) != written) std::abort();
  } catch (const ulpgate::InputError&) {
    // A refusal is a right answer.
  }
  return 0;
}
