#include "platform/isa.h"

#include <algorithm>
#include <cctype>

#include "support/error.h"

namespace ulpgate {

std::string canonical_isa(std::string name) {
  const std::string given = name;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.starts_with("avx512_core_amx")) name.erase(0, std::string_view("avx512_core_").size());
  if (name.starts_with("avx512_core"))
    name.replace(0, std::string_view("avx512_core").size(), "avx512");
  if (!contains(isa_names, name)) throw InputError(unknown_word("ISA", given, isa_names));
  return name;
}

}  // namespace ulpgate
