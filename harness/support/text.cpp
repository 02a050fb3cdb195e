#include "support/text.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace ulpgate {
namespace {

constexpr size_t longest_quote = 80;

// Levenshtein's, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (lower(letter) == lower(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string join(const Words& words, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) text.append(i > 0 ? separator : "").append(words[i]);
  return text;
}

Words split(std::string_view text, char separator) {
  Words parts(1);
  for (const char c : text) {
    if (c == separator) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool glob_match(const std::string& pattern, const std::string& text) {
  return pattern == text || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::string with_commas(int64_t number) { return fmt::format("{}", fmt::group_digits(number)); }

std::string counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    result += std::iscntrl(byte) != 0 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return result;
}

std::string_view cut(std::string_view text, size_t most_bytes) {
  while (most_bytes > 0 && most_bytes < text.size() && continues_a_character(text[most_bytes]))
    --most_bytes;
  return text.substr(0, most_bytes);
}

std::string in_quotes(std::string_view text) {
  return fmt::format("\"{}{}\"", printable(cut(text, longest_quote)),
                     text.size() > longest_quote ? "..." : "");
}

std::string shell_word(std::string_view text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./:=,+@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), plain)) return std::string(text);
  return fmt::format("'{}'", join(split(text, '\''), "'\\''"));
}

std::string shell_line(Words words) {
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

std::string unknown_word(std::string_view kind, std::string_view word, const Words& valid) {
  constexpr size_t most_listed = 100;
  const std::string cause = fmt::format("unknown {} {}", kind, in_quotes(word));
  if (valid.empty()) return cause + "; there are none here";
  const auto distance = [&](const std::string& to) {
    return edit_distance(word.substr(0, longest_quote), to);
  };
  const std::string& nearest = *std::min_element(
      valid.begin(), valid.end(), [&](auto& a, auto& b) { return distance(a) < distance(b); });
  const size_t longer = std::max(word.size(), nearest.size());
  if (distance(nearest) < longer && distance(nearest) <= std::max<size_t>(2, longer / 2)) {
    return fmt::format("{}; did you mean \"{}\"?", cause, nearest);
  }
  if (valid.size() > most_listed) return fmt::format("{}; the nearest is \"{}\"", cause, nearest);
  return fmt::format("{}; expected one of {}", cause, join(valid, ", "));
}

}  // namespace ulpgate
