#include "formula/tokens.h"

#include <charconv>
#include <utility>

#include "support/error.h"
#include "tensor/dtype.h"

namespace ulpgate {
namespace {

// Each before those that it begins with.
const Words symbols = {"...", "**", "//", "<=", ">=", "==", "!=", "+", "-", "*", "/", "%", "@", "<",
                       ">",   "&",  "|",  "~",  "(",  ")",  "[",  "]", ",", ":", ".", "=", ";"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

}  // namespace

void reject_at(TextPosition position, const std::string& cause) {
  reject("formula line {}, column {}: {}", position.line, position.column, cause);
}

Tokens::Tokens(std::string text) : text_(std::move(text)), next_(read()) {}

bool Tokens::assignment_follows() const {
  const size_t at = text_.find_first_not_of(" \t", at_);
  return at != std::string::npos && text_[at] == '=' && text_[at + 1] != '=';
}

Token Tokens::take() { return std::exchange(next_, read()); }

// Inside brackets, and after a backslash, a line goes on.
void Tokens::skip_blanks() {
  for (bool continued = false; at_ < text_.size(); ++at_) {
    const char c = text_[at_];
    if (c == '#') {
      at_ = std::min(text_.find('\n', at_), text_.size()) - 1;
    } else if (c == '\\' && (text_[at_ + 1] == '\n' || text_[at_ + 1] == '\r')) {
      continued = true;
    } else if (c == '\n' && (std::exchange(continued, false) || open_brackets_ > 0)) {
      ++line_;
      line_start_ = at_ + 1;
    } else if (c != ' ' && c != '\t' && c != '\r') {
      return;
    }
  }
}

Token Tokens::read() {
  skip_blanks();
  const TextPosition position = {line_, static_cast<int>(at_ - line_start_) + 1};
  if (at_ == text_.size()) return {Token::Kind::end, position};
  const char c = text_[at_];
  if (c == '\n') {
    ++line_;
    line_start_ = ++at_;
    return {Token::Kind::line_end, position};
  }
  if (is_digit(c) || (c == '.' && is_digit(text_[at_ + 1]))) return read_number(position);
  if (c == '"' || c == '\'') return read_text(position);
  const size_t first = at_;
  while (is_in_name(text_[at_])) ++at_;
  if (at_ > first) return {Token::Kind::name, position, text_.substr(first, at_ - first)};
  for (const std::string& symbol : symbols) {
    if (text_.compare(at_, symbol.size(), symbol) != 0) continue;
    at_ += symbol.size();
    open_brackets_ += (c == '(' || c == '[' ? 1 : 0) - (c == ')' || c == ']' ? 1 : 0);
    return {c == ';' ? Token::Kind::line_end : Token::Kind::symbol, position, symbol};
  }
  for (++at_; continues_a_character(text_[at_]);) ++at_;
  reject_at(position, fmt::format("the character {} has no meaning here{}",
                                  in_quotes(text_.substr(first, at_ - first)),
                                  c == '^'          ? "; a power is written **"
                                  : at_ > first + 1 ? "; outside comments, a formula is ASCII"
                                                    : ""));
}

Token Tokens::read_number(TextPosition position) {
  const size_t first = at_;
  const auto is_exponent_sign = [&] {
    return (text_[at_] == '+' || text_[at_] == '-') && (text_[at_ - 1] | 0x20) == 'e';
  };
  const bool hexadecimal = text_.compare(at_, 2, "0x") == 0;
  while (is_in_name(text_[at_]) || text_[at_] == '.' || (!hexadecimal && is_exponent_sign())) ++at_;
  const std::string written = text_.substr(first, at_ - first);
  std::string digits = written.substr(hexadecimal ? 2 : 0);
  std::erase(digits, '_');
  const bool whole = digits.find_first_of(hexadecimal ? ".pP" : ".eE") == std::string::npos;
  double number = 0;
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), number,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error == std::errc::result_out_of_range || (whole && number >= first_inexact))
    reject_at(position, in_quotes(written) + " is out of range" + (whole ? " for an integer" : ""));
  if (error != std::errc() || *end != '\0')
    reject_at(position, in_quotes(written) + " is no number");
  return {whole ? Token::Kind::integer : Token::Kind::real, position, written, number};
}

Token Tokens::read_text(TextPosition position) {
  const size_t end = text_.find_first_of(std::string{text_[at_], '\n'}, at_ + 1);
  if (end == std::string::npos || text_[end] == '\n')
    reject_at(position, "this quote is not closed");
  const size_t first = std::exchange(at_, end + 1) + 1;
  return {Token::Kind::text, position, text_.substr(first, end - first)};
}

}  // namespace ulpgate
