// What the fused kernels compute with: matrices of f32 that broadcast, so that a kernel reads like
// its arithmetic. As in PyTorch, a result is rounded to its operands' type. That is f32 in every
// form but the eager one, whose inputs keep their 16-bit type.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <ulpgate/types.hpp>

namespace ulpgate::fused {

using sdk::Type;

// What the case chose for the current call.
struct Choices {
  std::set<std::string> switches;  // of the method and the fault
  Type narrow = Type::bf16;
};
inline Choices choices;

inline bool uses(const std::string& name) { return choices.switches.contains(name); }

// The 16-bit type that a kernel rounds to when its tensors have this type.
constexpr Type narrow_type(Type tensors) { return tensors == Type::f16 ? Type::f16 : Type::bf16; }

float round_as(Type type, float value);

struct Array {
  Array(double number) : values{static_cast<float>(number)} {}
  Array(int64_t rows, int64_t columns)
      : height(rows), width(columns), type(Type::f32), values(rows * columns) {}

  float& operator()(int64_t row, int64_t column) { return values[offset(row, column)]; }
  float operator()(int64_t row, int64_t column) const { return values[offset(row, column)]; }
  int64_t offset(int64_t row, int64_t column) const {
    return (height > 1 ? row * width : 0) + (width > 1 ? column : 0);
  }

  int64_t height = 1;
  int64_t width = 1;
  std::optional<Type> type;  // a plain number has none, and takes the other operand's
  std::vector<float> values;
};

Array tabulate(int64_t height, int64_t width, const std::function<float(int64_t, int64_t)>& value);
Array map(const Array& a, float (*function)(float));
Array zip(const Array& a, const Array& b, float (*function)(float, float));

Array widened(Array a);
// Rounded to the type of `model`, and of that type.
Array like(const Array& model, Array a);
// Through the 16-bit type and back, if the switch is on.
Array narrowed_if(const std::string& name, Array a);
// Marks a value that the formula names. The switch "narrow:NAME" rounds it.
Array named(const std::string& name, Array a);

Array transposed(const Array& a);
// At most `count`, `step` apart.
Array columns(const Array& a, int64_t first, int64_t count, int64_t step = 1);
void set_columns(Array& a, int64_t first, const Array& part, int64_t step = 1);

Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator-(const Array& a);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
Array multiply_add(const Array& a, const Array& b, const Array& c);
Array maximum(const Array& a, const Array& b);

Array abs(const Array& a);
Array sqrt(const Array& a);
Array rsqrt(const Array& a);
Array exp(const Array& a);
Array exp2(const Array& a);
Array log(const Array& a);
Array tanh(const Array& a);
Array sigmoid(const Array& a);
Array silu(const Array& a);

// Along each row, of a times b, in the chosen order.
Array sum(const Array& a, const Array& b = 1);
Array mean(const Array& a, const Array& b = 1);
Array largest(const Array& a);
Array softmax(const Array& a);
Array logsumexp(const Array& a);
// a @ transpose(b)
Array product(const Array& a, const Array& b);

}  // namespace ulpgate::fused
