#include "formula/object.h"

namespace ulpgate {
namespace {

constexpr size_t longest_sequence = 10'000;

}  // namespace

Object Object::sequence(Objects items, bool is_list) {
  if (items.size() > longest_sequence)
    reject("a list is over the limit of {} items", with_commas(longest_sequence));
  for (Object& item : items) {
    if (item.as<Sequence>() != nullptr) item = item.array();
  }
  return {Sequence{std::make_shared<const Objects>(std::move(items)), is_list}};
}

Object Object::tuple(const Arrays& items) { return sequence({items.begin(), items.end()}, false); }

void Object::expected(const std::string& what) const {
  const Array* given = as<Array>();
  const auto* items = as<Sequence>();
  reject("expected {}, found {}", what,
         is_none()                      ? "None"
         : as<std::string>() != nullptr ? "the text " + in_quotes(*as<std::string>())
         : items != nullptr             ? "a list of " + std::to_string(items->items->size())
         : given == nullptr             ? "a subscript"
         : given->node().known          ? fmt::format("the number {}", *given->node().known)
                                        : "a tensor " + format_list(given->shape()));
}

Array Object::array() const {
  if (as<Sequence>() != nullptr) return stack(arrays(), 0);
  if (as<Array>() == nullptr) expected("a tensor or a number");
  return *as<Array>();
}

Arrays Object::arrays() const {
  if (as<Sequence>() == nullptr || as<Sequence>()->items->empty()) expected("a list of values");
  Arrays all;
  for (const Object& item : *as<Sequence>()->items) all.push_back(item.array());
  return all;
}

double Object::number() const {
  if (as<Array>() == nullptr || !as<Array>()->node().known)
    expected("a number that no input affects");
  return *as<Array>()->node().known;
}

int64_t Object::integer() const {
  if (as<Array>() == nullptr || !as<Array>()->node().known || as<Array>()->number() == Number::real)
    expected("an integer (as from //) that no input affects");
  return static_cast<int64_t>(number());
}

std::vector<int64_t> Object::integers() const {
  if (as<Sequence>() == nullptr) return {integer()};
  std::vector<int64_t> all;
  for (const Object& item : *as<Sequence>()->items) all.push_back(item.integer());
  return all;
}

std::string Object::text() const {
  if (as<std::string>() == nullptr) expected("a text in quotes");
  return *as<std::string>();
}

Subscript Object::subscript() const {
  if (is_none()) return NewAxis();
  if (as<Slice>() != nullptr) return *as<Slice>();
  if (as<Ellipsis>() != nullptr) return Ellipsis();
  return array();
}

Words Object::shapes() const {
  Words all;
  if (as<Array>() != nullptr && !as<Array>()->node().known)
    all.push_back(format_list(as<Array>()->shape()));
  for (const Object& item : as<Sequence>() != nullptr ? *as<Sequence>()->items : Objects())
    std::ranges::move(item.shapes(), std::back_inserter(all));
  return all;
}

}  // namespace ulpgate
