#pragma once

#include <malloc.h>

namespace ulpgate {

// For a program that judges. Each tile of a reference would otherwise get fresh pages.
inline void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

}  // namespace ulpgate
