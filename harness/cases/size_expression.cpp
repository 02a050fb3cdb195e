#include "cases/size_expression.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"
#include "tensor/shape.h"

namespace ulpgate {
namespace {

// It also bounds the depth of the recursion.
constexpr size_t longest_expression = 200;

using Value = std::optional<int64_t>;

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

class Parser {
 public:
  Parser(const std::string& text, const SizeLookup& value_of)
      : text_(text), rest_(text), value_of_(value_of) {}

  Value size() {
    const Value value = sum();
    if (!rest_.empty()) fail("expected one of + - * / // % before " + in_quotes(rest_));
    if (value && (*value < 0 || *value > max_elements))
      fail(fmt::format("it is {}, and must be from 0 to {}", *value, max_elements));
    return value;
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    reject("the size {}: {}", in_quotes(text_), cause);
  }

  std::string_view take_one_of(std::initializer_list<std::string_view> tokens) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size()));
    for (const std::string_view token : tokens) {
      if (!rest_.starts_with(token)) continue;
      rest_.remove_prefix(token.size());
      return token;
    }
    return "";
  }

  // Division rounds down, as Python's does.
  Value apply(std::string_view sign, Value left, Value right) const {
    if (!left || !right) return std::nullopt;
    const __int128_t a = *left;
    const __int128_t b = *right;
    __int128_t result = sign == "+" ? a + b : sign == "-" ? a - b : a * b;
    if (sign.starts_with('/') || sign == "%") {
      if (b == 0) fail("it divides by zero");
      const __int128_t remainder = (a % b + b) % b;
      if (sign == "/" && remainder != 0)
        fail(fmt::format("{}/{} is no whole number; // rounds down", *left, *right));
      result = sign == "%" ? remainder : (a - remainder) / b;
    }
    if (result != static_cast<int64_t>(result)) fail("it is too large");
    return static_cast<int64_t>(result);
  }

  Value sum() {
    Value value = product();
    for (std::string_view sign; sign = take_one_of({"+", "-"}), !sign.empty();)
      value = apply(sign, value, product());
    return value;
  }

  Value product() {
    Value value = factor();
    for (std::string_view sign; sign = take_one_of({"*", "//", "/", "%"}), !sign.empty();)
      value = apply(sign, value, factor());
    return value;
  }

  Value factor() {
    const std::string_view opening = take_one_of({"-", "("});
    if (opening == "-") return apply("-", 0, factor());
    if (opening == "(") {
      const Value value = sum();
      if (take_one_of({")"}).empty()) fail("a parenthesis is not closed");
      return value;
    }
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_word_character));
    if (is_identifier(word)) {
      rest_.remove_prefix(word.size());
      return value_of_(word);
    }
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc::result_out_of_range) fail("it is too large");
    if (error != std::errc())
      fail("expected a whole number or a name " +
           (rest_.empty() ? "at its end" : "before " + in_quotes(rest_)));
    rest_.remove_prefix(end - word.data());
    return number;
  }

  const std::string& text_;
  std::string_view rest_;
  const SizeLookup& value_of_;
};

}  // namespace

std::optional<int64_t> evaluate_size(const std::string& text, const SizeLookup& value_of) {
  if (text.size() > longest_expression)
    reject("the size {} is over the limit of {} bytes", in_quotes(text), longest_expression);
  return Parser(text, value_of).size();
}

bool is_identifier(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, is_word_character) &&
         std::isdigit(text.front()) == 0;
}

}  // namespace ulpgate
