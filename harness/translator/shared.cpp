// Declarations of shared memory. `typedef` takes the place of `__shared__`, so the compiler works
// out each variable's type, and a reference with the variable's name follows.
#include "translator/translate.h"

namespace ulpgate::translator {
namespace {

struct Declaration {
  std::vector<int> names;
  // What a typedef cannot have: storage classes and alignments, as first and last tokens.
  std::vector<std::pair<int, int>> dropped;
  std::string alignment = "1";
  bool is_dynamic = false;
  int semicolon = 0;
};

// Reads an attribute, and gives its last token.
int read_attribute(const Source& source, int at, Declaration& declaration) {
  const int last = source.partner(at + 1);
  declaration.dropped.emplace_back(at, last);
  // The operand of alignas may be a type, so a struct has to work the number out.
  declaration.alignment =
      "[] { struct " + source.spelling(at, last) + " Aligned {}; return alignof(Aligned); }()";
  return last;
}

// A declarator's name is its last word outside brackets, or the one in `(*name)`.
Declaration read_declaration(const Source& source, int keyword) {
  Declaration declaration;
  int name = -1;
  int template_depth = 0;
  for (int at = statement_start(source, keyword); at < source.size(); ++at) {
    const Token& token = source[at];
    if (token.is_any({"static", "extern"})) {
      declaration.is_dynamic |= token.text == "extern";
      declaration.dropped.emplace_back(at, at + (source[at + 1].is_string() ? 1 : 0));
    } else if (token.is_any({"alignas", "__attribute__"}) && source[at + 1].text == "(") {
      at = read_attribute(source, at, declaration);
    } else if (token.opens()) {
      const bool holds_name = token.text == "(" && source[at + 1].text == "*";
      at = source.partner(at);
      if (template_depth == 0 && holds_name) name = at - 1;
      if (token.text == "{") name = -1;  // that was the struct's
    } else if (token.is_any({"<", ">"})) {
      template_depth += token.text == "<" ? 1 : -1;
    } else if (token.text == ";" || (token.text == "," && template_depth == 0)) {
      if (name >= 0) declaration.names.push_back(name);
      declaration.semicolon = at;
      if (token.text == ";") return declaration;
    } else if (template_depth == 0 && at > keyword) {
      if (token.text == "=") throw SourceError(token, "shared memory cannot have an initial value");
      if (token.is_word()) name = at;
    }
  }
  throw SourceError(source[keyword], "this declaration has no ';'");
}

bool is_in_function(const Source& source, int at) {
  const int brace = source.enclosing_brace(at);
  if (brace < 0 || source[brace - 1].is_string()) return false;  // extern "C" {
  const int start = statement_start(source, brace);
  return source[start].text != "namespace" && source[start + 1].text != "namespace";
}

// Whether the rest of a block may hold what a local reference would break: a lambda that does
// not capture by reference, or a jump past it.
bool needs_static_reference(const Source& source, int from) {
  const int end = source.partner(source.enclosing_brace(from));
  for (int at = from; at < end; ++at) {
    if (source[at].is_any({"case", "default"}) && source.enclosing_brace(at) < from) return true;
    const bool subscripts = source[at - 1].is_word() || source[at - 1].is_any({")", "]", "["});
    if (source[at].text != "[" || (subscripts && source[at - 1].text != "return")) continue;
    if (!source[at + 1].is_any({"&", "["})) return true;
  }
  return false;
}

// C++ lets an `extern` be repeated, but not the reference that it becomes.
bool repeats_earlier(const Source& source, int keyword, std::string_view name) {
  const int brace = source.enclosing_brace(keyword);
  for (int at = brace + 1; at < keyword; ++at) {
    if (source[at].text == "{") at = source.partner(at);
    if (source[at].text != "__shared__") continue;
    for (const int earlier : read_declaration(source, at).names) {
      if (source[earlier].text == name) return true;
    }
  }
  return false;
}

// The variable, as a reference to this memory.
std::string reference(const Token& name, const std::string& type, const std::string& memory,
                      bool is_static) {
  return std::string(" [[maybe_unused]] ") + (is_static ? "static " : "") + "auto& " +
         std::string(name.text) + " = " + runtime + "view_as<" + type + ">(" + memory + ");";
}

// A string literal that names the variable in a fault's message.
std::string label(const Token& name) {
  const std::string_view path = name.file.substr(1, name.file.size() - 2);
  return "\"the shared variable " + std::string(name.text) + " of " +
         std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(name.line) + "\"";
}

std::string static_array(const Token& name, const std::string& type, const std::string& alignment,
                         bool in_function) {
  // Not named after the type, whose number would differ between the files that share a header.
  const std::string array = std::string(name.text) + "_shared_array";
  return " static auto& " + array + " = " + runtime + "declare_shared<" + type + ">(" +
         label(name) + ", " + alignment + (in_function ? ", true);" : ", false);") +
         reference(name, type, array + ".start()", true) +
         (in_function ? " " + runtime + "shared_memory.use(" + array + ");" : "");
}

std::string dynamic_array(Source& source, int name, const std::string& type, bool is_static) {
  if (!is_static) return reference(source[name], type, runtime + "shared_memory.dynamic()", false);
  // It must be pinned before any launch, and a function's static is bound only within one.
  const std::string pinned = runtime + "shared_memory.pin_dynamic()";
  source.append("\n[[maybe_unused]] static void* const " + type + "_pin = " + pinned + ";\n");
  return reference(source[name], type, pinned, true);
}

}  // namespace

void translate_shared(Source& source, int at) {
  const Declaration declaration = read_declaration(source, at);
  for (const auto& [first, last] : declaration.dropped) source.replace(first, last, "");
  // An anonymous union has no name to give a reference, and goes without poison and guards.
  source.replace(at, declaration.names.empty() ? "static" : "typedef");

  const bool in_function = is_in_function(source, at);
  std::string references;
  for (const int name : declaration.names) {
    const std::string type = std::string(source[name].text) + "_shared_" + std::to_string(name);
    source.replace(name, type);
    if (!declaration.is_dynamic) {
      references += static_array(source[name], type, declaration.alignment, in_function);
    } else if (!repeats_earlier(source, at, source[name].text)) {
      references +=
          dynamic_array(source, name, type,
                        !in_function || needs_static_reference(source, declaration.semicolon));
    }
  }
  source.replace(declaration.semicolon, ";" + references);
}

}  // namespace ulpgate::translator
