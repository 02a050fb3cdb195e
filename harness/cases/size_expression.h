// Sizes such as "2*K+8": whole numbers and names, with + - * / // % and parentheses.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace ulpgate {

// Gives nothing for a name whose value is not known yet.
using SizeLookup = std::function<std::optional<int64_t>(const std::string& name)>;

// Nothing if it depends on such a name. Throws InputError.
std::optional<int64_t> evaluate_size(const std::string& text, const SizeLookup& value_of);

bool is_identifier(const std::string& text);

}  // namespace ulpgate
