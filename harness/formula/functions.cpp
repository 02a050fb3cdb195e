#include "formula/functions.h"

namespace ulpgate {
namespace {

// A call's arguments, by the parameter's name.
class Bound {
 public:
  // So many of the parameters may be given by position.
  Bound(Builder& of, const Words& parameters, size_t positional,
        const std::vector<Argument>& arguments)
      : builder(of) {
    size_t position = 0;
    for (const auto& [keyword, value] : arguments) {
      if (keyword.empty() && position < given_.size()) reject("keywords must come last");
      if (keyword.empty() && position == positional) {
        reject("it takes at most {} without a keyword; it has {}",
               counted(static_cast<int64_t>(positional), "argument"), join(parameters, ", "));
      }
      if (!keyword.empty() && !contains(parameters, keyword))
        throw InputError(unknown_word("keyword", keyword, parameters));
      const std::string& name = keyword.empty() ? parameters[position++] : keyword;
      if (!given_.emplace(name, value).second) reject("{} is given twice", name);
    }
  }

  bool is_given(const std::string& name) const { return given_.contains(name); }
  bool has(const std::string& name) const { return is_given(name) && !given_.at(name).is_none(); }

  const Object& operator[](const std::string& name) const {
    if (!is_given(name)) reject("the argument {} is missing", name);
    return given_.at(name);
  }

  Array x() const { return (*this)["x"].array(); }
  int64_t integer(const std::string& name, int64_t fallback) const {
    return has(name) ? given_.at(name).integer() : fallback;
  }
  Along along() const {
    return {has("axis") ? std::optional(given_.at("axis").integers()) : std::nullopt,
            integer("keepdims", 0) != 0};
  }
  // Without an axis, NumPy flattens first.
  Array x_for_axis() const { return has("axis") ? x() : reshape(x(), {-1}); }

  Builder& builder;

 private:
  std::map<std::string, Object> given_;
};

struct Function {
  Words parameters;
  size_t positional;
  std::function<Array(const Bound&)> build;
};

Array range_of(const Bound& in) {
  const Array first =
      in.has("stop") ? in["start"].array() : in.builder.constant(0, Number::integer);
  const Object stop = in[in.has("stop") ? "stop" : "start"];
  const Array step = in.has("step") ? in["step"].array() : first.integer(1);
  const double count = std::ceil((stop.number() - Object(first).number()) / Object(step).number());
  if (!(std::abs(count) <= most_elements_of_a_value))
    reject("its step is 0, or it is over the limit of 2^36 elements");
  const Array numbers =
      first + step * arange(in.builder, std::max<int64_t>(static_cast<int64_t>(count), 0));
  return stop.array().number() == Number::real ? numbers * first.real(1) : numbers;
}

Array clipped(const Bound& in) {
  const Array above = in.has("min") ? maximum(in.x(), in["min"].array()) : in.x();
  return in.has("max") ? minimum(above, in["max"].array()) : above;
}

Array transposed(const Bound& in) {
  const int64_t rank = in.x().rank();
  return transpose(in.x(),
                   in.has("axes") ? in["axes"].integers() : index_range(rank - 1, rank, -1));
}

Array joined(const Bound& in) {
  Arrays parts = in["arrays"].arrays();
  for (Array& part : parts) {
    if (in.is_given("axis") && !in.has("axis")) part = reshape(part, {-1});
  }
  return concatenate(parts, in.integer("axis", 0));
}

std::map<std::string, Function> make_functions() {
  using In = const Bound&;
  const auto reduction = [](Array (*reduce)(Array, const Along&)) {
    return Function{
        {"x", "axis", "keepdims"}, 2, [=](In in) { return reduce(in.x(), in.along()); }};
  };
  const auto pair = [](Array (*combine)(Array, Array)) {
    return Function{{"x", "y"}, 2, [=](In in) { return combine(in.x(), in["y"].array()); }};
  };
  const auto triangular = [](bool lower) {
    return Function{
        {"x", "k"}, 2, [=](In in) { return triangle(in.x(), in.integer("k", 0), lower); }};
  };
  // clang-format off
  std::map<std::string, Function> all = {
    {"abs",       {{"x"}, 1, [](In in) { return abs(in.x()); }}},
    {"floor",     {{"x"}, 1, [](In in) { return floor(in.x()); }}},
    {"maximum",   pair(maximum)},
    {"minimum",   pair(minimum)},
    {"clip",      {{"x", "min", "max"}, 3, clipped}},
    {"where",     {{"condition", "x", "y"}, 3,
                   [](In in) { return where(in["condition"].array(), in.x(), in["y"].array()); }}},
    {"cast",      {{"x", "dtype"}, 2,
                   [](In in) { return cast(in.x(), type_named(in["dtype"].text())); }}},
    {"sum",       reduction(sum)},
    {"mean",      reduction(mean)},
    {"max",       reduction(max)},
    {"min",       reduction(min)},
    {"logsumexp", reduction(logsumexp)},
    {"var",       {{"x", "axis", "keepdims", "ddof"}, 2,
                   [](In in) { return var(in.x(), in.along(), in.integer("ddof", 0)); }}},
    {"cumsum",    {{"x", "axis"}, 2,
                   [](In in) { return cumsum(in.x_for_axis(), in.integer("axis", 0)); }}},
    {"sort",      {{"x", "axis"}, 2, [](In in) {
                     return sort(in.is_given("axis") ? in.x_for_axis() : in.x(),
                                 in.integer("axis", -1)); }}},
    {"reshape",   {{"x", "shape"}, 2, [](In in) { return reshape(in.x(), in["shape"].integers()); }}},
    {"transpose", {{"x", "axes"}, 2, transposed}},
    {"swapaxes",  {{"x", "axis1", "axis2"}, 3, [](In in) {
                     return swapaxes(in.x(), in["axis1"].integer(), in["axis2"].integer()); }}},
    {"concatenate", {{"arrays", "axis"}, 2, joined}},
    {"stack",     {{"arrays", "axis"}, 2,
                   [](In in) { return stack(in["arrays"].arrays(), in.integer("axis", 0)); }}},
    {"repeat",    {{"x", "repeats", "axis"}, 3, [](In in) {
                     return repeat(in.x_for_axis(), in["repeats"].integer(),
                                   in.integer("axis", 0)); }}},
    {"broadcast_to", {{"x", "shape"}, 2,
                   [](In in) { return broadcast_to(in.x(), in["shape"].integers()); }}},
    {"take_along_axis", {{"x", "indices", "axis"}, 3, [](In in) {
                     return take_along_axis(in.is_given("axis") ? in.x_for_axis() : in.x(),
                                            in["indices"].array(), in.integer("axis", -1)); }}},
    {"arange",    {{"start", "stop", "step"}, 3, range_of}},
    {"tril",      triangular(true)},
    {"triu",      triangular(false)}};
  // clang-format on
  for (const auto& entry : elementary_functions())
    all[entry.first] = {{"x"}, 1, [&entry](In in) { return entry.second(in.x()); }};
  return all;
}

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> all = make_functions();
  return all;
}

Attribute attribute_from(const Object& value, const AttributeSpec& spec) {
  using Kind = AttributeSpec::Kind;
  if (spec.kind == Kind::real) {
    if (!std::isfinite(value.number())) reject("{} must be finite", spec.name);
    return value.number();
  }
  if (spec.kind == Kind::word) {
    if (!contains(spec.words, value.text()))
      throw InputError(unknown_word(spec.name, value.text(), spec.words));
    return value.text();
  }
  for (const int64_t number : value.integers()) {
    if (std::abs(number) > max_elements) reject("{} is over the limit of 2^40", spec.name);
  }
  if (spec.kind == Kind::integers) return value.integers();
  return spec.kind == Kind::flag ? int64_t{value.flag() ? 1 : 0} : value.integer();
}

Object call_built_in(Builder& builder, const Op& op, const std::vector<Argument>& arguments) {
  Words parameters;
  for (const InputSpec& input : op.inputs) parameters.push_back(input.name);
  for (const AttributeSpec& spec : op.attributes) parameters.push_back(spec.name);
  const Bound in(builder, parameters, op.inputs.size(), arguments);
  std::map<std::string, Array> inputs;
  for (const InputSpec& input : op.inputs) {
    if (!input.optional || in.has(input.name)) inputs[input.name] = in[input.name].array();
  }
  Attributes attributes;
  for (const AttributeSpec& spec : op.attributes) {
    if (in.has(spec.name)) attributes[spec.name] = attribute_from(in[spec.name], spec);
  }
  const Arrays outputs = call_op(op, inputs, attributes);
  return outputs.size() == 1 ? outputs.front() : Object::tuple(outputs);
}

}  // namespace

Words function_names() {
  Words names = names_in(functions());
  std::ranges::copy(op_names(), std::back_inserter(names));
  return names;
}

Object call_function(Builder& builder, const std::string& name,
                     const std::vector<Argument>& arguments) {
  if (!functions().contains(name)) return call_built_in(builder, *find_op(name), arguments);
  const Function& function = functions().at(name);
  return function.build(Bound(builder, function.parameters, function.positional, arguments));
}

Array unary_operation(const std::string& sign, Array x) {
  return sign == "-" ? -x : sign == "~" ? ~x : x;
}

Array binary_operation(const std::string& sign, Array a, Array b) {
  static const std::map<std::string, Relation> comparisons = {
      {"<", {.less = true}},    {"<=", {.less = true, .equal = true}},
      {">", {.greater = true}}, {">=", {.equal = true, .greater = true}},
      {"==", {.equal = true}},  {"!=", {.less = true, .greater = true, .unordered = true}}};
  static const std::map<std::string, Array (*)(Array, Array)> operations = {
      {"+", operator+ },
       {"-", operator- },
        {"*", operator* },
         {"/", operator/ }, {"**", power}, {"//", floor_divide}, {"%", remainder},
          {"&", operator& }, {"|", operator| } };
  if (comparisons.contains(sign)) return compare(a, b, comparisons.at(sign));
  if (sign != "@") return operations.at(sign)(a, b);
  const Array product = call_op(*find_op("matmul"), {{"a", a}, {"b", b}}, {}).front();
  return std::max(a.number(), b.number()) == Number::boolean ? cast(product, DType::boolean)
                                                             : product;
}

}  // namespace ulpgate
