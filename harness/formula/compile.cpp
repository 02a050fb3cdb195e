#include "formula/compile.h"

#include <numbers>

#include "formula/functions.h"
#include "formula/tokens.h"

namespace ulpgate {
namespace {

using Kind = Term::Kind;
using Role = Node::Role;

Number number_of(const Operand& input) {
  if (!is_integer(input.dtype) || input.is_quantised()) return Number::real;
  return input.dtype == DType::boolean ? Number::boolean : Number::integer;
}

class Compiler {
 public:
  explicit Compiler(const Problem& problem) : formula_(*problem.formula) {
    scope_ = {{"None", {}},
              {"...", {Ellipsis()}},
              {"True", builder_.constant(1, Number::boolean)},
              {"False", builder_.constant(0, Number::boolean)},
              {"inf", builder_.constant(INFINITY, Number::real)},
              {"pi", builder_.constant(std::numbers::pi, Number::real)}};
    for (const auto& attribute : problem.attributes) {
      scope_[attribute.first] = std::visit(
          [this](const auto& value) { return this->object_of(value); }, attribute.second);
    }
    for (const auto& [name, input] : problem.inputs) {
      Node node = {Role::input, number_of(input), input.shape};
      node.name = name;
      scope_[name] = builder_.add(std::move(node));
    }
  }

  Program compile() && {
    for (const Assignment& assignment : formula_.assignments) {
      while (objects_.size() <= assignment.value) add(formula_.terms[objects_.size()]);
      locating_errors(formula_.terms[assignment.value], [&] { assign(assignment); });
    }
    for (const std::string& name : formula_.outputs) {
      try {
        builder_.program.outputs[name] = scope_.at(name).array().id;
      } catch (const InputError& error) {
        reject("the output {}: {}", name, error.what());
      }
    }
    mark_deciding_values();
    drop_unused_indices();
    return std::move(builder_.program);
  }

 private:
  Object object_of(int64_t value) {
    return builder_.constant(static_cast<double>(value), Number::integer);
  }
  Object object_of(double value) { return builder_.constant(value, Number::real); }
  static Object object_of(const std::string& value) { return {value}; }
  template <class Item>
  Object object_of(const std::vector<Item>& list) {
    Objects items;
    for (const Item item : list) items.push_back(object_of(item));
    return Object::sequence(items, false);
  }

  template <class Work>
  static void locating_errors(const Term& term, Work work) {
    try {
      work();
    } catch (const InputError& error) {
      reject_at(term.position, error.what());
    }
  }

  void add(const Term& term) {
    builder_.position = term.position;
    const NodeId first_new = builder_.program.nodes.size();
    locating_errors(term, [&] { objects_.push_back(evaluate(term)); });
    const Object& made = objects_.back();
    for (const Object& result : made.as<Object::Sequence>() != nullptr
                                    ? *made.as<Object::Sequence>()->items
                                    : Objects{made}) {
      if (const Array* array = result.as<Array>()) mark_as_written(array->id, first_new);
    }
  }

  // An operation may end by moving what it has computed, as a sum does for `keepdims`.
  void mark_as_written(NodeId id, NodeId first_new) {
    while (id >= first_new) {
      Node& node = builder_.program.nodes[id];
      node.is_written = true;
      if (node.role != Role::move || node.uses.size() != 1) return;
      id = node.uses.front().node;
    }
  }

  void assign(const Assignment& assignment) {
    const Object& value = objects_[assignment.value];
    const size_t count = assignment.names.size();
    const auto* sequence = value.as<Object::Sequence>();
    if (count > 1 && (sequence == nullptr || sequence->items->size() != count)) {
      reject("there are {} names for {}", count,
             counted(sequence == nullptr ? 1 : std::ssize(*sequence->items), "value"));
    }
    for (size_t i = 0; i < count; ++i) {
      Object item = count == 1 ? value : (*sequence->items)[i];
      if (item.as<Array>() != nullptr) item = named(item.array(), assignment.names[i]);
      scope_.insert_or_assign(assignment.names[i], item);
    }
  }

  // A name gets a node of its own, so that `may_round` is for that name alone.
  static Array named(Array value, const std::string& name) {
    if (value.node().known && value.number() != Number::real) return value;
    if (!value.node().name.empty() || value.node().role == Role::constant)
      value = broadcast_to(value, value.shape());
    value.node().name = name;
    return value;
  }

  Object evaluate(const Term& term) {
    if (term.kind == Kind::integer) return builder_.constant(term.number, Number::integer);
    if (term.kind == Kind::real) return builder_.constant(term.number, Number::real);
    if (term.kind == Kind::text) return {term.text};
    if (term.kind == Kind::name) return look_up(term.text);
    Objects operands;
    for (const size_t operand : term.operands) operands.push_back(objects_[operand]);
    if (term.kind == Kind::keyword) return operands.front();
    if (term.kind == Kind::tuple || term.kind == Kind::list)
      return Object::sequence(operands, term.kind == Kind::list);
    if (term.kind == Kind::slice) {
      const auto bound = [&](size_t i) {
        return operands[i].is_none() ? std::nullopt : std::optional(operands[i].integer());
      };
      return {Slice{bound(0), bound(1), bound(2)}};
    }
    static const Words functions = function_names();
    if (term.kind == Kind::call && !contains(functions, term.text))
      throw InputError(unknown_word("function", term.text, functions));
    try {
      return operation(term, operands);
    } catch (const InputError& error) {
      Words shapes;
      for (const Object& operand : operands)
        std::ranges::move(operand.shapes(), std::back_inserter(shapes));
      shapes.resize(std::min<size_t>(shapes.size(), 8));
      reject("{}{}{}: {}", term.kind == Kind::index ? "indexing" : term.text,
             shapes.empty() ? "" : " of ", join(shapes, ", "), error.what());
    }
  }

  Object look_up(const std::string& name) const {
    if (scope_.contains(name)) return scope_.at(name);
    if (formula_.assigned_names.contains(name))
      reject("{} is used before it is assigned", in_quotes(name));
    Words names = names_in(scope_);
    std::erase(names, "...");
    throw InputError(unknown_word("name", name, names));
  }

  Object operation(const Term& term, const Objects& operands) {
    if (term.kind == Kind::call) {
      std::vector<Argument> arguments;
      for (const size_t operand : term.operands) {
        const Term& argument = formula_.terms[operand];
        arguments.emplace_back(argument.kind == Kind::keyword ? argument.text : "",
                               objects_[operand]);
      }
      return call_function(builder_, term.text, arguments);
    }
    const Object& first = operands.front();
    if (term.kind == Kind::unary) return unary_operation(term.text, first.array());
    if (term.kind == Kind::index) return indexed(first, {operands.begin() + 1, operands.end()});
    if (term.kind == Kind::member) {
      return term.text == "T" ? call_function(builder_, "transpose", {{"", first}})
                              : object_of(first.array().shape());
    }
    const auto* left = first.as<Object::Sequence>();
    const auto* right = operands.back().as<Object::Sequence>();
    if (left != nullptr && right != nullptr && term.text == "+") {
      Objects both = *left->items;
      both.insert(both.end(), right->items->begin(), right->items->end());
      return Object::sequence(both, left->is_list);
    }
    // Python would repeat or compare the list, where NumPy works on its items.
    const auto is_tensor = [](const Object& each) {
      return each.as<Array>() != nullptr && !each.as<Array>()->node().known;
    };
    if ((left != nullptr || right != nullptr) && std::ranges::none_of(operands, is_tensor))
      reject("a list needs a tensor on the other side");
    return binary_operation(term.text, first.array(), operands.back().array());
  }

  static Object indexed(const Object& source, Objects items) {
    if (const auto* sequence = source.as<Object::Sequence>()) {
      if (items.size() != 1) reject("a list takes one index");
      return item_of(*sequence, items.front());
    }
    if (const auto* tuple = items.front().as<Object::Sequence>();
        items.size() == 1 && tuple != nullptr && !tuple->is_list)
      items = Objects(*tuple->items);
    std::vector<Subscript> subscripts;
    for (const Object& item : items) subscripts.push_back(item.subscript());
    return index(source.array(), subscripts);
  }

  static Object item_of(const Object::Sequence& sequence, const Object& subscript) {
    const Objects& items = *sequence.items;
    const int64_t size = std::ssize(items);
    if (const Slice* slice = subscript.as<Slice>()) {
      const AxisUse taken = slice->on(size);
      Objects some;
      for (const int64_t i : index_range(taken.first, taken.count, taken.step))
        some.push_back(items[i]);
      return Object::sequence(some, sequence.is_list);
    }
    const int64_t at = subscript.integer();
    if (at < -size || at >= size)
      reject("the index {} is out of range for {}", at, counted(size, "item"));
    return items[at < 0 ? at + size : at];
  }

  void mark_deciding_values() {
    std::vector<Node>& nodes = builder_.program.nodes;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      const bool passes_on =
          node->decides && node->role != Role::call && node->role != Role::product;
      for (const Use& use : node->uses)
        nodes[use.node].decides |= passes_on || node->role == Role::jump;
    }
  }

  void drop_unused_indices() {
    Program& program = builder_.program;
    std::vector<bool> used(program.nodes.size());
    for (const auto& [name, id] : program.outputs) used[id] = true;
    for (NodeId id = used.size(); id-- > 0;) {
      for (const Use& use : program.nodes[id].uses) used[use.node] = used[use.node] || used[id];
    }
    std::erase_if(program.indices, [&](const IndexUse& use) { return !used[use.checked]; });
  }

  const Formula& formula_;
  Builder builder_;
  std::map<std::string, Object> scope_;
  Objects objects_;  // of the terms so far
};

}  // namespace

Program compile(const Problem& problem) { return Compiler(problem).compile(); }

}  // namespace ulpgate
