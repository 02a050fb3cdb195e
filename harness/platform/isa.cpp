#include "platform/isa.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "support/error.h"

namespace ulpgate {
namespace {

const std::map<std::string, std::string> onednn_names = {{"avx512_core", "avx512"},
                                                         {"avx512_core_vnni", "avx512_vnni"},
                                                         {"avx512_core_bf16", "avx512_bf16"},
                                                         {"avx512_core_fp16", "avx512_fp16"},
                                                         {"avx512_core_amx", "amx"},
                                                         {"avx512_core_amx_fp16", "amx_fp16"},
                                                         {"avx10_1_512", "avx512_fp16"},
                                                         {"avx10_1_512_amx", "amx"},
                                                         {"avx10_1_512_amx_fp16", "amx_fp16"},
                                                         {"avx10_2_512", "avx10_2"},
                                                         {"avx10_2_amx_2", "avx10_2_amx"},
                                                         {"avx10_2_512_amx_2", "avx10_2_amx"}};

}  // namespace

std::string canonical_isa(std::string name) {
  const std::string given = name;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (onednn_names.contains(name)) return onednn_names.at(name);
  if (!contains(isa_names, name)) throw InputError(unknown_word("ISA", given, isa_names));
  return name;
}

}  // namespace ulpgate
