// Each activation's value and derivatives.
#pragma once

#include "cuda/device.cuh"

namespace ulpgate::kernels::cuda {

template <class Real>
struct Relu {
  static __device__ Real value(Real x) { return x < 0 ? 0 : x; }
  static __device__ Real slope(Real x) { return x > 0 ? 1 : 0; }
};

template <class Real>
struct Sigmoid {
  static __device__ Real value(Real x) { return 1 / (1 + std::exp(-x)); }
  static __device__ Real slope(Real x) { return value(x) * (1 - value(x)); }
};

template <class Real>
struct Tanh {
  static __device__ Real value(Real x) { return std::tanh(x); }
  static __device__ Real slope(Real x) { return 1 - value(x) * value(x); }
};

template <class Real>
struct Exp {
  static __device__ Real value(Real x) { return std::exp(x); }
  static __device__ Real slope(Real x) { return value(x); }
};

template <class Real>
struct Log {
  static __device__ Real value(Real x) { return std::log(x); }
  static __device__ Real slope(Real x) { return 1 / x; }
};

template <class Real>
struct Silu {
  static __device__ Real value(Real x) { return x * Sigmoid<Real>::value(x); }
  static __device__ Real slope(Real x) {
    const Real gate = Sigmoid<Real>::value(x);
    return gate * (1 + x * (1 - gate));
  }
};

// Far out, a factor that has become zero must win over a power of x that has overflowed.
template <class Real>
__device__ Real vanishing(Real factor, Real power) {
  return factor == 0 ? 0 : factor * power;
}

// x times the normal distribution function.
template <class Real>
struct Gelu {
  static __device__ Real share(Real x) { return (1 + std::erf(x * Real(M_SQRT1_2))) / 2; }
  static __device__ Real density(Real x) {
    return Real(M_2_SQRTPI * M_SQRT1_2 / 2) * std::exp(-x / 2 * x);
  }

  static __device__ Real value(Real x) { return x * share(x); }
  static __device__ Real slope(Real x) { return share(x) + vanishing(density(x), x); }
  static __device__ Real curvature(Real x) { return vanishing(density(x), 2 - x * x); }
};

// The same with (1 + tanh(linear x + cubic x^3)) / 2 for the distribution function.
template <class Real>
struct TanhGelu {
  static constexpr Real linear = M_2_SQRTPI * M_SQRT1_2;
  static constexpr Real cubic = M_2_SQRTPI * M_SQRT1_2 * 0.044715;

  static __device__ Real step(Real x) { return std::tanh(x * (linear + cubic * x * x)); }
  static __device__ Real rate(Real x) { return linear + 3 * cubic * x * x; }

  static __device__ Real value(Real x) { return x / 2 * (1 + step(x)); }
  static __device__ Real slope(Real x) {
    const Real t = step(x);
    return (1 + t + vanishing(1 - t * t, x * rate(x))) / 2;
  }
  static __device__ Real curvature(Real x) {
    const Real t = step(x);
    return vanishing(1 - t * t, rate(x) + x * (3 * cubic * x - t * rate(x) * rate(x)));
  }
};

}  // namespace ulpgate::kernels::cuda
