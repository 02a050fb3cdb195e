#include "platform/variant.h"

#include <algorithm>

#include "platform/isa.h"

namespace ulpgate {

std::string Variant::platform_suffix() const {
  return threads == default_threads ? "" : "-t" + std::to_string(threads);
}

std::string Variant::name() const {
  const std::string name = isa + platform_suffix();
  return name.empty() ? "default" : name.substr(isa.empty() ? 1 : 0);
}

std::vector<Variant> variant_matrix(std::vector<int> threads, Words isas) {
  std::ranges::transform(isas, isas.begin(), canonical_isa);
  if (threads.empty()) threads = {default_threads};
  if (isas.empty()) isas = {""};
  std::vector<Variant> variants;
  for (const std::string& isa : isas) {
    for (const int count : threads) {
      const Variant variant = {count, isa};
      if (std::ranges::count(variants, variant) == 0) variants.push_back(variant);
    }
  }
  return variants;
}

}  // namespace ulpgate
