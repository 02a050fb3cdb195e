// For noise that is not small beside a function's bends, where a derivative says too little.
#pragma once

#include <functional>
#include <optional>

#include "noise/noisy.h"

namespace ulpgate {

// Where a function's domain begins.
struct Edge {
  double at = 0;
  bool is_pole = true;  // or else its value there is finite, as a square root's is
};

// function(x), with the noise that the function's values at both ends of x's own show.
Noisy over_interval(const std::function<Noisy(const Noisy&)>& function, const Noisy& x,
                    std::optional<Edge> edge = {});

// a / b, allowing for the steeper side of b's noise. It is unspecified where that comes near zero.
Noisy wide_quotient(const Noisy& a, const Noisy& b);

// `product`, of a and b, but unspecified where an infinity meets a factor that may be zero.
Noisy unless_zero_meets_infinity(Noisy product, const Noisy& a, const Noisy& b);

}  // namespace ulpgate
