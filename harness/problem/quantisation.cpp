#include "problem/quantisation.h"

#include "support/error.h"

namespace ulpgate {
namespace {

// `kind` is "scale" or "zero point".
Shape block_of(const std::string& name, const Operand& operand, const std::string& kind,
               const std::string& parameter, const Shape& given) {
  const Shape& shape = operand.shape;
  const std::string subject =
      fmt::format("{}, the {} of {} {}, has the shape {}", printable(parameter), kind,
                  printable(name), format_list(shape), format_list(given));
  if (!given.empty() && given.size() != shape.size()) {
    Shape example(shape.size(), 1);
    if (!shape.empty()) example.back() = shape.back();
    reject("{}; it must be a scalar, [], or have the same rank, such as {}", subject,
           format_list(example));
  }
  Shape block = operand.quantisation.block;
  if (!block.empty()) {
    if (block.size() != shape.size() || std::ranges::count(block, 0) > 0) {
      reject("the block {} of {} {} must have {}, each at least 1", format_list(block),
             printable(name), format_list(shape), counted(std::ssize(shape), "size"));
    }
    const Shape wanted = blocks_in(shape, block);
    const bool serves_all = element_count(given) == 1 && element_count(wanted) <= 1;
    if (given != wanted && !serves_all)
      reject("{}; blocks of {} need {}", subject, format_list(block), format_list(wanted));
    return block;
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t count = given.empty() ? 1 : given[axis];
    if (count != shape[axis] && (count == 0 || shape[axis] % count != 0)) {
      reject(R"({}; its size {} must divide {}, unless "block" says where the last block starts)",
             subject, count, shape[axis]);
    }
    block.push_back(shape[axis] == 0 ? 1 : shape[axis] / count);
  }
  return block;
}

void complete_block(const Problem& problem, const std::string& name, Operand& operand) {
  auto& [scale, zero_point, block] = operand.quantisation;
  if (scale.empty()) {
    block = block_of(name, operand, "zero point", zero_point, problem.shape(zero_point));
    return;
  }
  const Shape& scales = problem.shape(scale);
  block = block_of(name, operand, "scale", scale, scales);
  if (zero_point.empty()) return;
  if (const Shape& given = problem.shape(zero_point); !given.empty() && given != scales) {
    reject("{}, the zero point of {}, has the shape {}; it must be a scalar or have that of {}, {}",
           printable(zero_point), printable(name), format_list(given), printable(scale),
           format_list(scales));
  }
}

}  // namespace

void complete_blocks(Problem& problem) {
  for (Operands* operands : {&problem.inputs, &problem.outputs}) {
    for (auto& [name, operand] : *operands) {
      if (operand.is_quantised()) complete_block(problem, name, operand);
    }
  }
}

Shape blocks_in(const Shape& shape, const Shape& block) {
  Shape counts(shape.size());
  std::ranges::transform(shape, block, counts.begin(), divide_up);
  return counts;
}

std::vector<Parameter> uses_as_parameter(const Problem& problem, const std::string& input) {
  std::vector<Parameter> uses;
  for (const Operands* operands : {&problem.inputs, &problem.outputs}) {
    for (const auto& [name, operand] : *operands) {
      const Quantisation& named = operand.quantisation;
      if (operand.is_quantised() && (named.scale == input || named.zero_point == input))
        uses.push_back({named.scale == input, name, operand, operands == &problem.outputs});
    }
  }
  return uses;
}

}  // namespace ulpgate
