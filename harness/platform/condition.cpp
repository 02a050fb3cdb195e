#include "platform/condition.h"

#include <algorithm>
#include <charconv>

#include "platform/isa.h"
#include "support/error.h"

namespace ulpgate {
namespace {

// Takes "3.12.0" off the front of the text, and drops its trailing zeros.
std::vector<uint32_t> take_version(std::string_view& text) {
  std::vector<uint32_t> parts;
  for (size_t start = 0; start == 0 || text.starts_with('.'); start = 1) {
    uint32_t part = 0;
    const auto [end, error] = std::from_chars(text.data() + start, text.data() + text.size(), part);
    if (error != std::errc()) break;
    parts.push_back(part);
    text.remove_prefix(end - text.data());
  }
  while (parts.size() > 1 && parts.back() == 0) parts.pop_back();
  return parts;
}

bool satisfies(std::string_view version, std::string comparison) {
  std::erase(comparison, ' ');
  const std::string sign = comparison.substr(0, comparison.find_first_not_of("<>=!"));
  std::string_view rest = std::string_view(comparison).substr(sign.size());
  const auto bound = take_version(rest);
  if (bound.empty() || !rest.empty() || !contains({"", "==", "!=", "<", "<=", ">", ">="}, sign)) {
    reject("{} is no version comparison; write one like \">=3.11,<3.13\" or \"==3.12.1\"",
           in_quotes(comparison));
  }
  const auto actual = take_version(version);
  if (actual.empty()) return false;
  if (actual == bound) return sign != "<" && sign != ">" && sign != "!=";
  return sign == "!=" || sign.starts_with(actual < bound ? '<' : '>');
}

// A misspelt word would silently match nothing, so those with few values are checked.
std::string read_pattern(const std::string& key, const JsonNode& node) {
  if (key == "threads" && !node.is_text()) return std::to_string(node.integer(1));
  std::string pattern = node.text();
  const bool is_glob = pattern.find_first_of("*?[") != std::string::npos;
  if (key == "dtype" && !is_glob) node.choice("type", type_names());
  if (key == "device" && !is_glob) node.choice("device", {"cpu", "gpu"});
  return node.locating_errors([&] {
    if (key == "version") version_in_range("0", pattern);
    return key == "isa" && !is_glob ? canonical_isa(pattern) : pattern;
  });
}

}  // namespace

bool version_in_range(const std::string& version, const std::string& range) {
  bool inside = true;
  for (const std::string& comparison : split(range, ',')) {
    inside = satisfies(version, comparison) && inside;
  }
  return inside;
}

bool Condition::matches(const Platform& platform, DType dtype) const {
  return std::ranges::all_of(patterns, [&](const auto& entry) {
    const std::string& key = entry.first;
    const std::string value = key == "backend"   ? platform.backend
                              : key == "version" ? platform.version
                              : key == "variant" ? platform.variant
                              : key == "dtype"   ? name_of(dtype)
                                                 : platform.fingerprint.get(key);
    return !value.empty() && std::ranges::any_of(entry.second, [&](const std::string& pattern) {
      return key == "version" ? version_in_range(value, pattern) : glob_match(pattern, value);
    });
  });
}

Condition read_condition(const JsonNode& node, Words other_keys) {
  other_keys.insert(other_keys.end(), condition_keys.begin(), condition_keys.end());
  node.allow_keys(other_keys);
  Condition condition;
  for (const auto& [key, value] : node.members()) {
    if (value.items().empty()) value.reject("the list is empty, and would match nothing");
    if (!contains(condition_keys, key)) continue;
    for (const JsonNode& item : value.items())
      condition.patterns[key].push_back(read_pattern(key, item));
  }
  return condition;
}

}  // namespace ulpgate
