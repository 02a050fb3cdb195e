#pragma once

#include <malloc.h>

namespace ulpgate {

// For a program that judges. Each tile of a reference would otherwise get fresh pages.
inline void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

// After a step that held much for a moment. Other threads would not reuse it.
inline void return_freed_memory() { malloc_trim(0); }

}  // namespace ulpgate
