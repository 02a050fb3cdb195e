// What a term of a formula stands for. Only arrays reach the program: the rest are its arguments.
#pragma once

#include "formula/builder.h"

namespace ulpgate {

class Object {
 public:
  struct Sequence {
    std::shared_ptr<const std::vector<Object>> items;
    bool is_list;
  };

  // None is a NewAxis.
  using Held = std::variant<NewAxis, Array, Slice, Ellipsis, Sequence, std::string>;

  Object(Held held = {}) : held_(std::move(held)) {}
  Object(Array array) : held_(array) {}
  // An item that is a sequence itself becomes an array.
  static Object sequence(std::vector<Object> items, bool is_list);
  static Object tuple(const Arrays& items);

  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&held_);
  }
  bool is_none() const { return as<NewAxis>() != nullptr; }

  // Each throws InputError for any other object. A sequence of arrays is also an array, and a lone
  // integer a list of one.
  Array array() const;
  Arrays arrays() const;
  double number() const;
  int64_t integer() const;
  bool flag() const { return integer() != 0; }
  std::vector<int64_t> integers() const;
  std::string text() const;
  Subscript subscript() const;

  // The shapes of its tensors, for a message.
  Words shapes() const;

 private:
  [[noreturn]] void expected(const std::string& what) const;

  Held held_;
};

using Objects = std::vector<Object>;

}  // namespace ulpgate
