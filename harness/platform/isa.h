#pragma once

#include <string>

#include "support/text.h"

namespace ulpgate {

inline const Words isa_names = {
    "sse41",       "avx",         "avx2", "avx2_vnni", "avx2_vnni_2", "avx512",     "avx512_vnni",
    "avx512_bf16", "avx512_fp16", "amx",  "amx_fp16",  "avx10_2",     "avx10_2_amx"};

// Ours for a name in any case, or for oneDNN's name. Throws InputError.
std::string canonical_isa(std::string name);

}  // namespace ulpgate
