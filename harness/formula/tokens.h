// A formula's text as Python's tokens.
#pragma once

#include "problem/formula.h"

namespace ulpgate {

// Throws InputError.
[[noreturn]] void reject_at(TextPosition position, const std::string& cause);

struct Token {
  enum class Kind { name, integer, real, text, symbol, line_end, end };

  Kind kind;
  TextPosition position;
  std::string text = {};
  double number = 0;

  bool is(std::string_view symbol) const { return kind == Kind::symbol && text == symbol; }
};

// Throws InputError.
class Tokens {
 public:
  explicit Tokens(std::string text);

  const Token& next() const { return next_; }
  // Whether a single "=" comes after the next token.
  bool assignment_follows() const;
  Token take();

 private:
  void skip_blanks();
  Token read();
  Token read_number(TextPosition position);
  Token read_text(TextPosition position);

  std::string text_;
  size_t at_ = 0;
  size_t line_start_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;
  Token next_;
};

}  // namespace ulpgate
