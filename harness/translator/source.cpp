#include "translator/source.h"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace ulpgate::translator {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return std::isalnum(code) != 0 || letter == '_' || letter == '$' || code > 127;
}

size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n') {
    end += text[end] == '\\' ? 2 : 1;
  }
  return end + 1;
}

// From the quote of R"tag(...)tag".
size_t raw_string_length(std::string_view text) {
  const std::string closing = ")" + std::string(text.substr(1, text.find('(') - 1)) + '"';
  return std::min(text.find(closing), text.size()) + closing.size();
}

// Of the token that starts the text.
size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (!is_word_letter(text[0])) {
    const Token pair = {.text = text.substr(0, 2), .file = {}};
    return pair.is_any({"<<", "<=", ">=", "->", "::"}) ? 2 : 1;
  }
  size_t end = 1;
  // A quote within a number separates digits.
  while (end < text.size() && (is_word_letter(text[end]) ||
                               (is_digit(text[0]) && (text[end] == '\'' || text[end] == '.')))) {
    ++end;
  }
  const Token word = {.text = text.substr(0, end), .file = {}};
  const bool is_raw =
      text.substr(end).starts_with('"') && word.is_any({"R", "LR", "uR", "UR", "u8R"});
  return is_raw ? end + raw_string_length(text.substr(end)) : end;
}

std::string line_marker(const Token& token, size_t column) {
  return "\n# " + std::to_string(token.line) + " " + std::string(token.file) +
         (token.in_system_header ? " 3\n" : "\n") + std::string(column, ' ');
}

}  // namespace

bool Token::is_word() const {
  return !text.empty() && is_word_letter(text[0]) && !is_digit(text[0]) && !is_string();
}

bool Token::is_any(std::initializer_list<std::string_view> texts) const {
  return std::ranges::find(texts, text) != texts.end();
}

SourceError::SourceError(const Token& at, const std::string& message)
    : std::runtime_error(std::string(at.file.substr(1, at.file.size() - 2)) + ":" +
                         std::to_string(at.line) + ":" + std::to_string(at.column + 1) +
                         ": error: " + message) {}

Source::Source(std::string_view text) : text_(text) {
  Token place = {.text = {}, .file = "\"<source>\"", .line = 1};
  size_t line_start = 0;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    if (rest[0] == '\n') {
      ++place.line;
      line_start = ++at;
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) != 0) {
      ++at;
    } else if (rest[0] == '#') {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      read_directive(line, place);
      at += line.size();
    } else {
      place.text = rest.substr(0, token_length(rest));
      place.column = static_cast<int>(at - line_start);
      tokens_.push_back(place);
      place.line += static_cast<int>(std::ranges::count(place.text, '\n'));
      at += place.text.size();
    }
  }
  pair_brackets();
}

// The preprocessor leaves pragmas, and markers such as: # 12 "file" 1 3
void Source::read_directive(std::string_view line, Token& place) {
  // Only nvcc knows these, and none changes a result.
  if (line.starts_with("#pragma unroll") || line.starts_with("#pragma nounroll") ||
      line.starts_with("#pragma nv_") || line.starts_with("#pragma diag_") ||
      line.starts_with("#pragma hd_warning")) {
    edits_[offset_of(line)] = {offset_of(line) + line.size(), ""};
  }
  const size_t quote = line.find('"');
  if (quote == std::string_view::npos || quote < 3 || !is_digit(line[2])) return;
  const std::string_view file = line.substr(quote, quoted_length(line.substr(quote)));
  const std::string_view flags = line.substr(quote + file.size());
  if (flags.starts_with(" 1")) includes_.push_back({file, place.file, false, place.line});
  std::from_chars(&line[2], &line[quote], place.line);
  --place.line;  // the marker's own newline follows
  place.file = file;
  place.in_system_header = flags.find('3') != std::string_view::npos;
}

void Source::pair_brackets() {
  partners_.assign(tokens_.size(), -1);
  std::vector<int> open;
  for (int i = 0; i < size(); ++i) {
    if (tokens_[i].opens()) open.push_back(i);
    if (!tokens_[i].closes() || open.empty()) continue;
    const std::string pair = {tokens_[open.back()].text[0], tokens_[i].text[0]};
    if (pair != "()" && pair != "[]" && pair != "{}") {
      throw SourceError(tokens_[open.back()], "this bracket is closed by the '" + pair.substr(1) +
                                                  "' on line " + std::to_string(tokens_[i].line));
    }
    partners_[i] = open.back();
    partners_[open.back()] = i;
    open.pop_back();
  }
}

const Token& Source::operator[](int index) const {
  static const Token none;
  return index >= 0 && index < size() ? tokens_[index] : none;
}

int Source::partner(int bracket) const {
  if (partners_[bracket] < 0) throw SourceError(tokens_[bracket], "this bracket has no partner");
  return partners_[bracket];
}

int Source::enclosing_brace(int index) const {
  for (--index; index >= 0 && tokens_[index].text != "{"; --index) {
    if (tokens_[index].closes()) index = partner(index);
  }
  return index;
}

std::string Source::spelling(int first, int last) const {
  std::string text;
  for (int i = first; i <= last; ++i) {
    // An operator such as `==` is several tokens here, so tokens that touched must still touch.
    const bool touches = i == first || tokens_[i - 1].text.end() == tokens_[i].text.begin();
    text += (touches ? "" : " ") + std::string(tokens_[i].text);
  }
  return text;
}

std::string Source::place_of(int index) const {
  return line_marker(tokens_[index], tokens_[index].column);
}

void Source::replace(int first, int last, const std::string& text) {
  const Token& end = tokens_[last];
  edits_[offset_of(tokens_[first].text)] = {offset_of(end.text) + end.text.size(),
                                            text + line_marker(end, end.column + end.text.size())};
}

std::string Source::edited() const {
  std::string text;
  size_t copied = 0;
  for (const auto& [offset, edit] : edits_) {
    if (offset < copied) continue;
    text.append(text_.substr(copied, offset - copied)).append(edit.text);
    copied = edit.end;
  }
  return text.append(text_.substr(copied)).append(appended_);
}

}  // namespace ulpgate::translator
