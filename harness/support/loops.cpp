#include "support/loops.h"

#include "support/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "support/loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

namespace ulpgate::HWY_NAMESPACE {

size_t bytes_of_target() { return HWY_MAX_BYTES; }

}  // namespace ulpgate::HWY_NAMESPACE

#if HWY_ONCE
namespace ulpgate {

HWY_EXPORT(bytes_of_target);

size_t vector_bytes() { return HWY_DYNAMIC_DISPATCH(bytes_of_target)(); }

}  // namespace ulpgate
#endif
