#include "judge/tolerance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ulpgate {
namespace {

double read_amount(const JsonNode& parent, const std::string& key) {
  const auto node = parent.find(key);
  if (node && node->number() < 0) node->reject("a tolerance cannot be negative");
  return node ? node->number() : 0;
}

}  // namespace

bool Tolerance::may_loosen() const { return scale > 1 || rtol > 0 || atol > 0 || ulps > 0; }

double Tolerance::reach(double expected, DType dtype) const {
  if (kind == Kind::close) return atol + rtol * std::abs(expected);
  if (is_integer(dtype)) return ulps;
  const FloatFormat format = format_of(dtype);
  const double size =
      std::clamp(std::abs(round_to(dtype, expected)), format.smallest_normal, format.largest);
  return std::isnan(size) ? 0 : std::ldexp(ulps, std::ilogb(size) + 1 - format.digits);
}

bool Tolerance::accepts(double actual, double expected, DType dtype) const {
  const double nearest = round_to(dtype, expected);
  if (actual == nearest || (std::isnan(actual) && std::isnan(expected))) return true;
  if (!std::isfinite(actual) || !std::isfinite(nearest)) return false;
  return std::abs(actual - (kind == Kind::close ? expected : nearest)) <= reach(expected, dtype);
}

Tolerance read_tolerance(const JsonNode& node) {
  node.allow_keys({"rtol", "atol", "ulps", "exact", "scale"});
  const bool close = node.find("rtol") || node.find("atol");
  if (node.members().size() != (node.find("rtol") && node.find("atol") ? 2 : 1)) {
    node.reject("give one of: rtol and/or atol, ulps, exact, scale");
  }
  if (close) {
    return {.kind = Tolerance::Kind::close,
            .rtol = read_amount(node, "rtol"),
            .atol = read_amount(node, "atol")};
  }
  if (const auto scale = node.find("scale")) {
    if (scale->number() <= 0) scale->reject("the scale must be above 0");
    return {.scale = scale->number()};
  }
  if (const auto exact = node.find("exact"); exact && !exact->flag()) return {};
  return {.kind = Tolerance::Kind::ulps, .ulps = read_amount(node, "ulps")};
}

std::string describe(const Tolerance& tolerance) {
  if (tolerance.kind == Tolerance::Kind::close) {
    return fmt::format("rtol {}, atol {}", tolerance.rtol, tolerance.atol);
  }
  if (tolerance.kind == Tolerance::Kind::ulps) {
    return tolerance.ulps == 0 ? "exact" : fmt::format("{} ulps", tolerance.ulps);
  }
  return tolerance.scale == 1 ? "" : fmt::format("{} times the budget", tolerance.scale);
}

}  // namespace ulpgate
