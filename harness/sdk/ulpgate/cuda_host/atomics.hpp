// CUDA's atomics. No other thread runs meanwhile, so they are plain loads and stores. They are
// templates, so that a program's own overload, such as a maximum of floats, wins.
#pragma once

#include <concepts>
#include <type_traits>

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses): these are CUDA's names.
#define ULPGATE_ATOMIC_IN_SCOPE(name, Kind, updated)  \
  template <Kind T>                                   \
  T name(T* address, std::type_identity_t<T> value) { \
    const T old = *address;                           \
    *address = T(updated);                            \
    return old;                                       \
  }
#define ULPGATE_ATOMIC(name, Kind, updated)            \
  ULPGATE_ATOMIC_IN_SCOPE(name, Kind, updated)         \
  ULPGATE_ATOMIC_IN_SCOPE(name##_block, Kind, updated) \
  ULPGATE_ATOMIC_IN_SCOPE(name##_system, Kind, updated)

ULPGATE_ATOMIC(atomicAdd, class, old + value)
ULPGATE_ATOMIC(atomicExch, class, value)
ULPGATE_ATOMIC(atomicSub, std::integral, old - value)
ULPGATE_ATOMIC(atomicMin, std::integral, value < old ? value : old)
ULPGATE_ATOMIC(atomicMax, std::integral, value > old ? value : old)
ULPGATE_ATOMIC(atomicAnd, std::integral, (old & value))
ULPGATE_ATOMIC(atomicOr, std::integral, (old | value))
ULPGATE_ATOMIC(atomicXor, std::integral, (old ^ value))
ULPGATE_ATOMIC(atomicInc, std::unsigned_integral, old >= value ? 0 : old + 1)
ULPGATE_ATOMIC(atomicDec, std::unsigned_integral, old == 0 || old > value ? value : old - 1)
#undef ULPGATE_ATOMIC
#undef ULPGATE_ATOMIC_IN_SCOPE

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return *address == expected ? atomicExch(address, value) : *address;
}

template <class T>
T atomicCAS_block(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return atomicCAS(address, expected, value);
}

template <class T>
T atomicCAS_system(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return atomicCAS(address, expected, value);
}
// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
