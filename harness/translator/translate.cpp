#include "translator/translate.h"

#include "translator/unsupported.h"

namespace ulpgate::translator {
namespace {

bool starts_launch(const Source& source, int at) {
  return source[at].text == "<<" && source[at + 1].text == "<" && source[at - 1].text != "operator";
}

// A PTX instruction ends with a semicolon, and may be in braces. The host's assembly has neither.
bool is_ptx(const Source& source, int parenthesis) {
  std::string code;
  for (int i = parenthesis + 1; source[i].is_string(); ++i) code += source[i].text;
  const size_t semicolon = code.rfind(';');
  return semicolon != std::string::npos &&
         code.find_first_not_of("\\nt\n\t }\")", semicolon + 1) == std::string::npos;
}

void translate_assembly(Source& source, int at) {
  int open = at + 1;
  while (source[open].is_word()) ++open;  // such as `volatile`
  if (source[open].text != "(" || !is_ptx(source, open)) return;
  source.replace(at, source.partner(open), runtime + "inline_ptx()");
}

}  // namespace

int statement_start(const Source& source, int at) {
  while (at > 0 && !source[at - 1].is_any({";", "{", "}"})) --at;
  return at;
}

std::string translate(std::string_view preprocessed) {
  Source source(preprocessed);
  reject_unsupported_headers(source);
  for (int at = 0; at < source.size(); ++at) {
    const Token& token = source[at];
    if (starts_launch(source, at)) {
      translate_launch(source, at);
    } else if (token.text == "__global__") {
      translate_kernel(source, at);
    } else if (token.text == "__shared__") {
      translate_shared(source, at);
    } else if (token.text == "__launch_bounds__" && source[at + 1].text == "(") {
      source.replace(at, source.partner(at + 1), "");
    } else if (token.text == "__noinline__" && !source[at - 1].is_any({"(", ",", "::"})) {
      // No macro can do this, for the standard library has the same word inside __attribute__.
      source.replace(at, "__attribute__((noinline))");
    } else if (token.is_any({"asm", "__asm", "__asm__"})) {
      translate_assembly(source, at);
    } else if (token.is_word()) {
      reject_if_unsupported(source, at);
    }
  }
  return source.edited();
}

}  // namespace ulpgate::translator
