// Kernels' definitions, and their launches.
#include "translator/translate.h"

namespace ulpgate::translator {
namespace {

bool is_name(const Token& token) {
  return token.is_word() && !token.is_any({"return", "else", "do"});
}

// From the `>` that ends template arguments to their `<`.
int template_opening(const Source& source, int closing) {
  int depth = 0;
  for (int at = closing; at >= 0 && source[at].text != ";"; --at) {
    if (source[at].closes()) at = source.partner(at);
    if (source[at].text == ">") ++depth;
    if (source[at].text == "<" && --depth == 0) return at;
  }
  throw SourceError(source[closing], "these template arguments have no '<'");
}

// The first token of the expression that ends at `last`: a name with its scopes and template
// arguments, a member, an element, a call, or anything in parentheses.
int callee_start(const Source& source, int last) {
  if (source[last].text == ">") return callee_start(source, template_opening(source, last) - 1);
  if (source[last].is_any({")", "]"})) {
    const int open = source.partner(last);
    const bool is_suffix = source[last].text == "]" || is_name(source[open - 1]) ||
                           source[open - 1].is_any({">", "]"});
    return is_suffix ? callee_start(source, open - 1) : open;
  }
  const int link = source[last - 1].text == "template" ? last - 2 : last - 1;
  if (source[link].is_any({".", "->"})) return callee_start(source, link - 1);
  if (source[link].text != "::") return last;
  const bool has_scope = is_name(source[link - 1]) || source[link - 1].text == ">";
  return has_scope ? callee_start(source, link - 1) : link;
}

// The parenthesis after `>>>`. Nested templates in the sizes may end in `>>>(` too, so it is the
// last one before the expression ends or another launch starts.
int arguments_opening(const Source& source, int launch) {
  int found = -1;
  for (int at = launch + 2; at < source.size(); ++at) {
    if (source[at].text == ";" || source[at].closes()) break;
    if (source[at].text == "<<" && source[at + 1].text == "<") break;
    if (source[at].text == "(" && source[at - 1].text == ">" && source[at - 2].text == ">" &&
        source[at - 3].text == ">") {
      found = at;
    }
    if (source[at].opens()) at = source.partner(at);
  }
  if (found < 0) throw SourceError(source[launch], "this '<<<' has no '>>>(arguments)'");
  return found;
}

}  // namespace

void translate_launch(Source& source, int at) {
  if (!is_name(source[at - 1]) && !source[at - 1].is_any({">", ")", "]"})) {
    throw SourceError(source[at], "a kernel must come before '<<<'");
  }
  const int callee = callee_start(source, at - 1);
  const int open = arguments_opening(source, at);
  source.replace(callee, at + 1, "(" + runtime + "PendingLaunch(");
  source.replace(open - 3, open - 1,
                 ")," + source.place_of(callee) + source.spelling(callee, at - 1));
  source.replace(source.partner(open), "))");
}

void translate_kernel(Source& source, int at) {
  // enter_kernel finds the kernel by its return address, so it must stay one whole function.
  source.replace(at, "__attribute__((noinline, noclone, no_icf))");
  std::string bounds = "()";
  int body = statement_start(source, at);
  for (; body < source.size() && !source[body].is_any({"{", ";"}); ++body) {
    if (source[body].text == "__launch_bounds__" && source[body + 1].text == "(") {
      bounds = source.spelling(body + 1, source.partner(body + 1));
    }
    if (source[body].opens()) body = source.partner(body);
  }
  if (source[body].text != "{") return;
  source.replace(body, "{ " + runtime + "enter_kernel(__func__, " + runtime + "launch_bounds" +
                           bounds + ", " + runtime + "with_own_parameters([=]() mutable -> void {");
  source.replace(source.partner(body), "})); }");
}

}  // namespace ulpgate::translator
