#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ulpgate {

using Words = std::vector<std::string>;

std::string join(const Words& words, std::string_view separator);
Words split(std::string_view text, char separator);
bool contains(const Words& words, std::string_view word);
bool glob_match(const std::string& pattern, const std::string& text);

// The keys of a map, or of a list of pairs.
template <class Pairs>
Words names_in(const Pairs& pairs) {
  Words names;
  for (const auto& pair : pairs) names.push_back(pair.first);
  return names;
}

// 3911 -> "3,911"
std::string with_commas(int64_t number);
// (2, "value") -> "2 values"
std::string counted(int64_t number, std::string_view noun);

// "3 pass, 1 fail", from a map of counts.
template <class Counts, class Name>
std::string in_counts(const Counts& counts, Name name) {
  Words parts;
  for (const auto& [kind, count] : counts) parts.push_back(with_commas(count) + " " + name(kind));
  return join(parts, ", ");
}

// Control characters spelt out, so that users' text cannot drive a terminal.
std::string printable(std::string_view text);
constexpr bool continues_a_character(char utf8_byte) { return (utf8_byte & 0xc0) == 0x80; }
// The start of the text, in whole characters.
std::string_view cut(std::string_view text, size_t most_bytes);
// Printable, in double quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);
// One word for a POSIX shell.
std::string shell_word(std::string_view text);
std::string shell_line(Words words);

// `unknown key "shpe"; did you mean "shape"?`, or the valid words if none is near.
std::string unknown_word(std::string_view kind, std::string_view word, const Words& valid);

}  // namespace ulpgate
