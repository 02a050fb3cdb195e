#include "onednn/scales.h"

namespace ulpgate::kernels::onednn {
namespace {

// With its own scale, if it has one.
double value_of(const Call& call, const sdk::TensorView& parameter, int64_t offset, int64_t index) {
  if (parameter.scale().empty()) return parameter.get(offset);
  const sdk::TensorView outer = call.input(parameter.scale());
  return parameter.get(offset) * outer.get(parameter.offset_in(outer, index));
}

// oneDNN wants them dense, in its own order of axes, which `order` walks.
Value arranged_copy(Program& program, const std::string& name, const Layout& order,
                    sdk::Type type) {
  // Four-bit values fill whole bytes.
  Value copy = program.temporary({order.count() + order.count() % (info_of(type).bits < 8 ? 2 : 1)},
                                 data_type(type));
  program.add_loop_with_call([=](const Call& call, const Program::Buffers& buffers) {
    const sdk::TensorView given = call.input(name);
    const Sizes shape = given.shape();
    for (int64_t i = 0; i < order.count(); ++i) {
      const int64_t index = order.offset(i, order.shape);
      const double value = value_of(call, given, given.offset(index, shape), index);
      store_bits(info_of(type), buffers[copy.buffer], i, encode(info_of(type), value));
    }
  });
  return copy;
}

// Only those of weights may be narrower than i32.
sdk::Type zero_point_type(const sdk::TensorView& zero_point, int role) {
  const bool narrow =
      info_of(zero_point.type()).is_integer() && info_of(zero_point.type()).bits <= 8;
  return role == DNNL_ARG_WEIGHTS && narrow ? zero_point.type() : sdk::Type::i32;
}

// All three are on the primitive's axes: the tensor's sizes, its block, and the blocks that it has.
Granularity granularity_of(const Sizes& sizes, const Sizes& block, const Sizes& counts) {
  const auto rank = static_cast<int>(sizes.size());
  Granularity found;
  bool grouped = false;
  for (int axis = 0; axis < rank; ++axis) {
    if (counts[axis] == 1) continue;
    found.mask |= 1 << axis;
    if (counts[axis] == sizes[axis]) continue;
    if (axis < rank - 2 || counts[axis] * block[axis] != sizes[axis])
      throw Unsupported("oneDNN has only whole groups, on the last two axes");
    grouped = true;
  }
  // Then both axes count, and one that has a single value is a single group.
  for (int axis = rank - 2; grouped && axis < rank; ++axis) {
    found.mask |= 1 << axis;
    found.groups.push_back(sizes[axis] / counts[axis]);
  }
  return found;
}

}  // namespace

void add_scales(const Call& call, Program& program, const sdk::TensorView& tensor, int role,
                const Arrange& arrange, dnnl::primitive_attr& attributes,
                Program::Arguments& reads) {
  for (const std::string& name : {tensor.scale(), tensor.zero_point()}) {
    if (name.empty()) continue;
    if (tensor.count() == 0) throw Unsupported("no scales of an empty tensor");
    const sdk::TensorView parameter = call.input(name);
    const bool common = parameter.count() == 1;
    const Layout order = common ? Layout() : arrange(Layout::dense(parameter.shape()));
    const Granularity granularity =
        common ? Granularity()
               : granularity_of(arrange(Layout::of(tensor)).shape,
                                arrange(Layout::dense(tensor.block())).shape, order.shape);
    if (name == tensor.scale()) {
      reads.emplace(set_scales(attributes, role, granularity),
                    arranged_copy(program, name, order, sdk::Type::f32));
    } else if (info_of(tensor.type()).is_integer()) {
      const Value copy = arranged_copy(program, name, order, zero_point_type(parameter, role));
      reads.emplace(set_zero_points(attributes, role, granularity, copy.type), copy);
    } else {
      throw Unsupported("oneDNN has zero points only for integers");
    }
  }
}

void require_scales_only_on(const Call& call, const std::set<std::string>& operands) {
  for (const sdk::TensorView& input : call.inputs()) {
    if (input.is_quantized() && !operands.contains(input.name()) && !call.is_parameter(input))
      throw Unsupported("oneDNN takes no scale or zero point of " + input.name());
  }
}

void allow_decompression(const Call& call, const sdk::TensorView& source,
                         const sdk::TensorView& weights, dnnl::primitive_attr& attributes) {
  if (!is_plain_float(source.type()) || is_plain_float(weights.type())) return;
  if (info_of(weights.type()).is_integer()) convert_integer_weights(attributes);
  if (source.type() != sdk::Type::f32)
    call.report("arithmetic",
                R"({"may_round": {"dequantized": ")" + name_of(source.type()) + R"("}})");
}

}  // namespace ulpgate::kernels::onednn
