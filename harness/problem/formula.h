// A user's formula as it was written and parsed. formula/ gives it its meaning.
#pragma once

#include <set>

#include "support/text.h"

namespace ulpgate {

struct Op;

// From 1.
struct TextPosition {
  int line = 0;
  int column = 0;
};

// A name, a literal or an operation on earlier terms.
struct Term {
  // The digest holds these characters.
  enum class Kind : char {
    integer = 'i',
    real = 'r',
    text = 't',
    name = 'n',
    unary = 'u',
    binary = 'b',
    call = 'c',
    keyword = 'k',  // an argument, with its name
    member = 'm',
    index = 'x',
    slice = 's',
    tuple = 'p',
    list = 'l'
  };

  Kind kind;
  TextPosition position;
  std::string text = {};
  std::vector<size_t> operands = {};
  double number = 0;
};

struct Assignment {
  Words names;  // several, if the value is a tuple to unpack
  size_t value;
};

struct Formula {
  Words lines;
  std::vector<Term> terms = {};
  std::vector<Assignment> assignments = {};
  std::set<std::string> assigned_names = {};
  std::set<std::string> free_names = {};
  std::string digest = {};  // spaces, comments and needless parentheses do not change it

  Words outputs = {};
  const Op* op = nullptr;  // the record that serves every formula
  // The built-in op of the problem's name, if the problem also has its signature. Back ends then
  // get that op's attributes in full.
  const Op* namesake = nullptr;
};

}  // namespace ulpgate
