#include "support/rate.h"

#include <cmath>

namespace ulpgate {

std::pair<double, double> Rate::interval() const {
  if (trials == 0) return {0, 1};
  constexpr double z2 = 1.96 * 1.96;
  const auto n = static_cast<double>(trials);
  const auto k = static_cast<double>(failures);
  const double reach = std::sqrt(z2 * (k * (n - k) / n + z2 / 4));
  return {failures == 0 ? 0 : (k + z2 / 2 - reach) / (n + z2),
          failures == trials ? 1 : (k + z2 / 2 + reach) / (n + z2)};
}

}  // namespace ulpgate
