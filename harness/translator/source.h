// Preprocessed C++ as tokens, each of which knows its place in the user's files, and edits to it.
#pragma once

#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ulpgate::translator {

struct Token {
  // A sign is one character, except for `<<`, `<=`, `>=`, `->` and `::`. So `>>` is two tokens.
  std::string_view text;
  std::string_view file;  // in quotes, as the preprocessor wrote it
  bool in_system_header = false;
  int line = 0;
  int column = 0;  // from 0

  bool is_word() const;
  bool is_string() const { return text.ends_with('"'); }
  bool is_any(std::initializer_list<std::string_view> texts) const;
  bool opens() const { return is_any({"(", "[", "{"}); }
  bool closes() const { return is_any({")", "]", "}"}); }
};

// Worded as a compiler's error at the token.
struct SourceError : std::runtime_error {
  SourceError(const Token& at, const std::string& message);
};

class Source {
 public:
  // The text must outlive this.
  explicit Source(std::string_view text);

  int size() const { return static_cast<int>(tokens_.size()); }
  // Beyond either end lies an empty token, so a caller may look around freely.
  const Token& operator[](int index) const;
  // The other one of a pair of (), [] or {}. Throws if there is none.
  int partner(int bracket) const;
  // The { of the innermost block around a token, or -1.
  int enclosing_brace(int index) const;
  // The tokens from `first` to `last`, on one line.
  std::string spelling(int first, int last) const;

  // Each #include that was followed: its place, with the header's path as the text.
  const std::vector<Token>& includes() const { return includes_; }

  // Text after which the compiler counts lines and columns from this token's.
  std::string place_of(int index) const;
  // What follows an edit keeps its line and column. The tokens of two edits must not overlap.
  void replace(int first, int last, const std::string& text);
  void replace(int index, const std::string& text) { replace(index, index, text); }
  void append(const std::string& text) { appended_ += text; }
  std::string edited() const;

 private:
  struct Edit {
    size_t end;
    std::string text;
  };

  void read_directive(std::string_view line, Token& place);
  void pair_brackets();
  size_t offset_of(std::string_view part) const { return part.data() - text_.data(); }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::vector<Token> includes_;
  std::vector<int> partners_;
  std::map<size_t, Edit> edits_;  // by offset
  std::string appended_;
};

}  // namespace ulpgate::translator
