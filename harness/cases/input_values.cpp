#include "cases/input_values.h"

#include "formula/formula_op.h"
#include "ops/attention_layout.h"
#include "problem/quantisation.h"
#include "support/error.h"

namespace ulpgate {
namespace {

InputSpec::Kind kind_of(const Problem& problem, const std::string& input) {
  const Op* op = signature_of(problem);
  return op != nullptr ? op->kind_of(input) : InputSpec::Kind::real;
}

// All of a narrow type, and of a wider one as much as 8 bits hold, so that sums do not overflow.
Fill any_integer(DType dtype) {
  const TypeInfo& type = info_of(dtype);
  return type.bits <= 8 ? Fill{Fill::Kind::integers, type.lowest, type.largest}
                        : Fill{Fill::Kind::integers, INT8_MIN, INT8_MAX};
}

// Brings an input's default values near 1, and an output's typical answer well into its range.
Fill any_scale(const Problem& problem, const Parameter& use) {
  const TypeInfo& type = info_of(use.owner.dtype);
  double middle = type.is_integer() ? 2 / any_integer(use.owner.dtype).second : 1;
  if (use.of_output)
    middle = 6 * std::sqrt(std::max(terms_of(problem), 1.0)) / std::min(type.largest, 448.0);
  return {Fill::Kind::uniform, middle / 2, 2 * middle};
}

Fill any_zero_point(const TypeInfo& of_owner, const TypeInfo& own) {
  if (!of_owner.is_integer()) return {Fill::Kind::constant, 0, 0};
  const double half = std::min((of_owner.largest - of_owner.lowest + 1) / 2, 128.0);
  const double middle = of_owner.has_sign() ? 0 : half;
  const auto within = [&](double value) {
    return std::clamp(std::trunc(value), own.lowest, own.largest);
  };
  return {Fill::Kind::integers, within(middle - half / 4), within(middle + half / 4)};
}

// The values that a tensor is sure to have, or that bound its fill: both ends and their neighbours.
// Nothing for a fill that need not give whole numbers.
std::optional<std::vector<double>> telling_values(const TensorSpec& spec, const Fill& fallback) {
  if (spec.data) return spec.data->load(0, spec.data->count());
  const Fill fill = spec.fill.value_or(fallback);
  if (fill.kind == Fill::Kind::constant) return std::vector{fill.first};
  if (fill.kind != Fill::Kind::integers) return std::nullopt;
  return std::vector{fill.first, std::min(fill.first + 1, fill.second),
                     std::max(fill.first, fill.second - 1), fill.second};
}

// A kernel may index with a label, so a bad one is the case's fault.
void check_labels(const std::optional<std::vector<double>>& labels, const Problem& problem,
                  DType dtype) {
  if (!labels) reject("labels take the fills integers and constant");
  const auto classes = static_cast<double>(problem.shape("x")[1]);
  for (const double label : *labels) {
    const bool ignored = problem.attributes.contains("ignore_index") &&
                         label == static_cast<double>(problem.attributes.integer("ignore_index"));
    const bool known = ignored || (label >= 0 && label < classes);
    if (label != std::floor(label) || !known)
      reject("the label {} is no class from 0 to {}", label, classes - 1);
    if (!fits_exactly(dtype, label))
      reject("the label {} does not fit {}", label, describe_range(dtype));
  }
}

void check_lengths(const std::optional<std::vector<double>>& lengths, const std::string& name,
                   const Problem& problem) {
  if (!lengths) reject("{} takes the fills integers and constant", name);
  const int64_t keys = AttentionLayout(problem).keys();
  for (const double length : *lengths) {
    if (length != std::floor(length) || length < 0 || length > static_cast<double>(keys))
      reject("{} holds {}; a length is a whole number from 0 to the {}", name, length,
             counted(keys, "key"));
  }
}

// A sequence with no key checks nothing.
Fill any_length(const Problem& problem, DType dtype) {
  const double longest =
      std::min(static_cast<double>(AttentionLayout(problem).keys()), info_of(dtype).largest);
  return {Fill::Kind::integers, std::min(1.0, longest), longest};
}

void check_zero_point(const std::optional<std::vector<double>>& values, const std::string& name,
                      const Parameter& use) {
  const std::string subject =
      fmt::format("{}, the zero point of {},", name, printable(use.owner_name));
  if (!values) reject("{} takes the fills integers and constant", subject);
  for (const double value : *values) {
    if (!fits_exactly(use.owner.dtype, value))
      reject("{} holds {}; it must fit {}", subject, value, describe_range(use.owner.dtype));
  }
}

// With a scale of 0, or an output's that is not finite, a case would check nothing.
void check_scale(const TensorSpec& spec, const Fill& fill, const std::string& name, DType dtype,
                 const Parameter& use) {
  const std::string subject = fmt::format("{}, the scale of {},", name, printable(use.owner_name));
  const bool is_range = !spec.data && fill.kind == Fill::Kind::uniform;
  for (const double value : is_range ? std::vector{std::max(-fill.first, fill.second)}
                                     : telling_values(spec, fill).value_or(std::vector<double>())) {
    const double held = round_to(dtype, value);
    if ((held == 0 && value != 0) || (!info_of(dtype).has_zero() && value <= 0)) {
      reject(R"({} holds {:g}, which is {:g} in {}; give it a "dtype" that has it, such as f32)",
             subject, value, held, name_of(dtype));
    }
    if (use.of_output && (held == 0 || !std::isfinite(held)))
      reject("{} holds {}; an output's scale must be finite, and not 0", subject, held);
  }
}

void check_i64(const Tensor& values, const std::string& name) {
  for (int64_t i = 0; i < values.count(); ++i) {
    if (std::abs(values.at(i)) >= first_inexact)
      reject("{} holds {:g}; for an op with a reference, an i64 must be below 2^53", name,
             values.at(i));
  }
}

// Floats are rounded to their type, and unbounded fills saturate. An integer is meant as written.
void check_fit(const TensorSpec& spec, const std::string& name, DType dtype) {
  const auto require = [&](double value, bool fits) {
    if (!fits)
      reject("{} is given the value {}; it must fit {}", name, value, describe_range(dtype));
  };
  const TypeInfo& type = info_of(dtype);
  if (spec.fill && spec.fill->kind == Fill::Kind::uniform && type.is_integer()) {
    for (const double end : {spec.fill->first, spec.fill->second})
      require(end, end >= type.lowest && end <= type.largest);
  }
  // A file has been checked as it was read.
  if (type.has_nan() || (spec.data && spec.data->dtype() == dtype)) return;
  for (const double value : telling_values(spec, {}).value_or(std::vector<double>()))
    require(value, type.is_integer() ? fits_exactly(dtype, value) : !std::isnan(value));
}

}  // namespace

Fill default_fill(const Problem& problem, const std::string& input) {
  const DType dtype = problem.inputs.at(input).dtype;
  const InputSpec::Kind kind = kind_of(problem, input);
  if (kind == InputSpec::Kind::labels)
    return {Fill::Kind::integers, 0, static_cast<double>(problem.shape("x")[1] - 1)};
  if (kind == InputSpec::Kind::lengths) return any_length(problem, dtype);
  if (const std::vector<Parameter> uses = uses_as_parameter(problem, input); !uses.empty()) {
    const Parameter& use = uses.front();
    if (!use.is_scale) return any_zero_point(info_of(use.owner.dtype), info_of(dtype));
    if (!is_integer(dtype)) return any_scale(problem, use);
    return {Fill::Kind::integers, 1, any_integer(dtype).second};
  }
  if (problem.formula && is_integer(dtype)) {
    if (const std::optional<int64_t> size = index_inputs(problem)[input].size)
      return {Fill::Kind::integers, 0,
              std::clamp(static_cast<double>(*size - 1), 0.0, info_of(dtype).largest)};
  }
  if (is_integer(dtype)) return any_integer(kind == InputSpec::Kind::mask ? DType::boolean : dtype);
  return info_of(dtype).has_sign() ? Fill() : Fill{Fill::Kind::lognormal, 0, 1};
}

void check_values(const TensorSpec& spec, const Problem& problem, const std::string& input,
                  const std::string& shown_name) {
  const std::string name = printable(shown_name);
  const Operand& operand = problem.inputs.at(input);
  const InputSpec::Kind kind = kind_of(problem, input);
  const auto values = [&] { return telling_values(spec, default_fill(problem, input)); };
  const bool is_mask_of_flags = kind == InputSpec::Kind::mask && is_integer(operand.dtype);
  if ((holds_indices(kind) || is_mask_of_flags) && operand.is_quantised())
    reject("{} is no real number, so it takes no scale or zero point", name);
  if (holds_indices(kind) && !is_integer(operand.dtype)) {
    reject("{} is {}; {} need an integer type, such as i32 or i64", name, name_of(operand.dtype),
           kind == InputSpec::Kind::labels ? "labels" : "lengths");
  }
  if (kind == InputSpec::Kind::labels) return check_labels(values(), problem, operand.dtype);
  if (kind == InputSpec::Kind::lengths) check_lengths(values(), name, problem);
  if (is_mask_of_flags) {
    const auto flags = values();
    if (!flags || !std::ranges::all_of(*flags, std::bind_front(fits_exactly, DType::boolean)))
      reject("{} is a mask of integers, so it may hold only 0 and 1", name);
  }
  for (const Parameter& use : uses_as_parameter(problem, input)) {
    if (use.is_scale)
      check_scale(spec, spec.fill.value_or(default_fill(problem, input)), name, operand.dtype, use);
    if (!use.is_scale && is_integer(use.owner.dtype)) check_zero_point(values(), name, use);
  }
  check_fit(spec, name, operand.dtype);
  if (operand.dtype == DType::i64 && spec.data && op_of(problem) != nullptr)
    check_i64(*spec.data, name);
}

}  // namespace ulpgate
