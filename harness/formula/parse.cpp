// Python's grammar for assignments and expressions, by recursive descent. Each term follows its
// operands in one flat list, so nothing after the parser recurses, however long a chain is.
#include "formula/parse.h"

#include <fmt/format.h>

#include <map>

#include "formula/tokens.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

using Kind = Term::Kind;
using TermId = size_t;

constexpr int comparison = 1;
constexpr int tightest = 6;
const std::map<std::string, int> precedence = {
    {"<", comparison},  {"<=", comparison}, {">", comparison}, {">=", comparison},
    {"==", comparison}, {"!=", comparison}, {"|", 2},          {"&", 3},
    {"+", 4},           {"-", 4},           {"*", 5},          {"/", 5},
    {"//", 5},          {"%", 5},           {"@", 5}};

// Python's words, with what a formula has in their place.
const std::map<std::string, std::string> reserved = {{"and", "write (a) & (b)"},
                                                     {"or", "write (a) | (b)"},
                                                     {"not", "write ~a"},
                                                     {"if", "write where(condition, a, b)"},
                                                     {"for", "use whole tensors"},
                                                     {"while", "use whole tensors"},
                                                     {"def", "assign each value"},
                                                     {"lambda", "assign each value"},
                                                     {"return", "assign to y"},
                                                     {"import", "its functions need no import"},
                                                     {"from", "its functions need no import"}};

class Parser {
 public:
  explicit Parser(Formula& formula) : formula_(formula), tokens_(join(formula.lines, "\n")) {}

  void parse() {
    while (tokens_.next().kind != Token::Kind::end) {
      if (tokens_.next().kind != Token::Kind::line_end) assignment();
      if (tokens_.next().kind != Token::Kind::line_end && tokens_.next().kind != Token::Kind::end)
        expected("an operator or the end of the line");
      tokens_.take();
    }
    if (formula_.assignments.empty()) expected("an assignment, such as y = 2 * x");
  }

 private:
  [[noreturn]] void expected(const std::string& what) const {
    const Token& found = tokens_.next();
    if (found.kind == Token::Kind::name && reserved.contains(found.text)) {
      reject_at(found.position,
                fmt::format("a formula has no \"{}\"; {}", found.text, reserved.at(found.text)));
    }
    reject_at(found.position,
              fmt::format("expected {}, found {}", what,
                          found.kind == Token::Kind::end        ? "the end of the formula"
                          : found.kind == Token::Kind::line_end ? "the end of the line"
                                                                : in_quotes(found.text)));
  }

  bool accept(std::string_view symbol) {
    const bool found = tokens_.next().is(symbol);
    if (found) tokens_.take();
    return found;
  }

  Token name(const std::string& what) {
    if (tokens_.next().kind != Token::Kind::name || reserved.contains(tokens_.next().text))
      expected(what);
    return tokens_.take();
  }

  TermId add(Term term) {
    if (formula_.terms.size() == most_terms) {
      reject_at(term.position,
                fmt::format("the formula is over the limit of {} names, numbers and operations",
                            with_commas(most_terms)));
    }
    formula_.terms.push_back(std::move(term));
    return formula_.terms.size() - 1;
  }

  void assignment() {
    const std::string what = "an assignment, such as y = 2 * x";
    Words names = {name(what).text};
    while (accept(",")) names.push_back(name(what).text);
    if (!accept("=")) expected(fmt::format("\"=\" after {}", in_quotes(names.back())));
    Term values = {Kind::tuple, tokens_.next().position, "", {expression()}};
    while (accept(",")) values.operands.push_back(expression());
    formula_.assigned_names.insert(names.begin(), names.end());
    formula_.assignments.push_back(
        {std::move(names), values.operands.size() == 1 ? values.operands[0] : add(values)});
  }

  TermId expression(int level = comparison) {
    if (level == tightest) return signed_power();
    TermId left = expression(level + 1);
    for (int count = 0; tokens_.next().kind == Token::Kind::symbol; ++count) {
      const auto found = precedence.find(tokens_.next().text);
      if (found == precedence.end() || found->second != level) break;
      const Token sign = tokens_.take();
      if (level == comparison && count > 0)
        reject_at(sign.position, "comparisons do not chain; write (a < b) & (b < c)");
      left = add({Kind::binary, sign.position, sign.text, {left, expression(level + 1)}});
    }
    return left;
  }

  // Every recursion passes through here.
  TermId signed_power() {
    const Token first = tokens_.next();
    if (++depth_ > deepest_nesting) {
      reject_at(first.position,
                fmt::format("the nesting is over the limit of {}; assign a part", deepest_nesting));
    }
    TermId term = 0;
    if (accept("-") || accept("+") || accept("~")) {
      term = add({Kind::unary, first.position, first.text, {signed_power()}});
    } else {
      term = with_suffixes(atom());
      if (const TextPosition at = tokens_.next().position; accept("**"))
        term = add({Kind::binary, at, "**", {term, signed_power()}});
    }
    --depth_;
    return term;
  }

  // Up to the closing bracket. Returns whether there was a comma.
  bool items(Term& into, const std::string& closing, TermId (Parser::*item)()) {
    bool comma = false;
    while (!accept(closing)) {
      into.operands.push_back((this->*item)());
      if (accept(",")) {
        comma = true;
      } else if (!tokens_.next().is(closing)) {
        expected(fmt::format(R"("," or the "{}" that closes line {}, column {})", closing,
                             into.position.line, into.position.column));
      }
    }
    return comma;
  }

  TermId plain_item() { return expression(); }

  TermId argument() {
    if (tokens_.next().kind != Token::Kind::name || !tokens_.assignment_follows())
      return expression();
    const Token keyword = tokens_.take();
    tokens_.take();
    return add({Kind::keyword, keyword.position, keyword.text, {expression()}});
  }

  TermId subscript() {
    Term slice = {Kind::slice, tokens_.next().position};
    const auto part = [&] {
      const Token& next = tokens_.next();
      return next.is(":") || next.is(",") || next.is("]") ? add({Kind::name, next.position, "None"})
                                                          : expression();
    };
    if (!tokens_.next().is(":")) {
      slice.operands = {expression()};
      if (!tokens_.next().is(":")) return slice.operands[0];
    } else {
      slice.operands = {part()};
    }
    while (slice.operands.size() < 3) {
      accept(":");
      slice.operands.push_back(part());
    }
    return add(slice);
  }

  TermId atom() {
    const Token first = tokens_.next();
    if (accept("(") || accept("[")) {
      const bool is_list = first.is("[");
      Term group = {is_list ? Kind::list : Kind::tuple, first.position};
      const bool comma = items(group, is_list ? "]" : ")", &Parser::plain_item);
      return !is_list && !comma && !group.operands.empty() ? group.operands[0] : add(group);
    }
    if (accept("...")) return add({Kind::name, first.position, "..."});
    if (first.kind == Token::Kind::text)
      return add({Kind::text, first.position, tokens_.take().text});
    if (first.kind == Token::Kind::integer || first.kind == Token::Kind::real) {
      const Kind kind = first.kind == Token::Kind::real ? Kind::real : Kind::integer;
      return add({kind, first.position, "", {}, tokens_.take().number});
    }
    name("a value");
    if (accept("(")) {
      Term call = {Kind::call, first.position, first.text};
      items(call, ")", &Parser::argument);
      return add(call);
    }
    if (!formula_.assigned_names.contains(first.text)) formula_.free_names.insert(first.text);
    return add({Kind::name, first.position, first.text});
  }

  TermId with_suffixes(TermId term) {
    while (true) {
      const TextPosition at = tokens_.next().position;
      if (accept("[")) {
        if (tokens_.next().is("]")) expected("an index");
        Term index = {Kind::index, at, "", {term}};
        items(index, "]", &Parser::subscript);
        term = add(index);
      } else if (accept(".")) {
        const Token member = name("a name");
        if (member.text != "shape" && member.text != "T") {
          reject_at(member.position,
                    fmt::format("only .shape and .T follow a value; a function is called by its "
                                "bare name, as in {}(x, ...)",
                                cut(member.text, 40)));
        }
        term = add({Kind::member, member.position, member.text, {term}});
      } else {
        return term;
      }
    }
  }

  Formula& formula_;
  Tokens tokens_;
  int depth_ = 0;
};

// Baselines depend on it, so its form is fixed.
std::string digest_of(const Formula& formula) {
  std::string text;
  for (const Term& term : formula.terms) {
    text += fmt::format("{}{} {} {}\n", static_cast<char>(term.kind), term.text, term.number,
                        term.operands.size());
  }
  for (const auto& [names, value] : formula.assignments)
    text += fmt::format("{}={}\n", join(names, ","), value);
  return digest(text);
}

}  // namespace

Formula parse_formula(const Words& lines) {
  Formula formula = {lines};
  Parser(formula).parse();
  formula.digest = digest_of(formula);
  return formula;
}

}  // namespace ulpgate
