#include "onednn/program.h"

#include "common/types.h"

namespace ulpgate::kernels::onednn {
namespace {

dnnl::stream& stream() {
  static dnnl::stream stream(engine());
  return stream;
}

}  // namespace

DataType data_type(sdk::Type type) {
  using sdk::Type;
  if (type == Type::f64) throw Unsupported("no f64 kernels for CPUs");
  static const std::map<Type, DataType> names = {
      {Type::f32, DataType::f32}, {Type::f16, DataType::f16}, {Type::bf16, DataType::bf16},
      {Type::i32, DataType::s32}, {Type::i8, DataType::s8},   {Type::u8, DataType::u8}};
  return library_type(names.contains(type) ? names : newer_types, type);
}

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

std::map<std::string, Translation>& translations() {
  static std::map<std::string, Translation> all;
  return all;
}

Desc Value::desc() const {
  const Layout ranked = layout.with_rank(1);
  return {ranked.shape, type, ranked.strides};
}

Desc Value::preferred() const {
  // No layout of nothing is faster than another.
  const bool free = any_layout && layout.count() > 0;
  return free ? Desc(layout.shape, type, dnnl::memory::format_tag::any) : desc();
}

Desc Value::channels_last() const {
  if (!any_layout) return desc();
  Sizes shape = layout.shape;
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  Sizes strides = Layout::dense(shape).strides;
  std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
  return {layout.shape, type, strides};
}

dnnl::primitive_attr attributes_with(const dnnl::post_ops& steps) {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_post_ops(steps);
  return attributes;
}

Value Program::tensor(const sdk::TensorView& tensor, bool is_output) {
  buffers_.emplace_back([name = tensor.name(), is_output](const Call& call, const Buffers&) {
    return (is_output ? call.output(name) : call.input(name)).data();
  });
  return {buffers_.size() - 1, Layout::of(tensor), data_type(tensor.type()), tensor.any_layout()};
}

Value Program::input(const Call& call, const std::string& name) {
  return tensor(call.input(name), false);
}

Value Program::output(const Call& call, const std::string& name) {
  return tensor(call.output(name), true);
}

Program::Placed Program::allocate(const Desc& desc) {
  buffers_.emplace_back(
      [bytes = desc.get_size()](const Call& call, const Buffers&) { return call.allocate(bytes); });
  return {buffers_.size() - 1, desc};
}

Value Program::temporary(const Sizes& shape, DataType type) {
  Value value = {0, Layout::dense(shape), type};
  value.buffer = allocate(value.desc()).buffer;
  return value;
}

Value Program::part_of(const Value& whole, int axis, int64_t first, int64_t count) {
  buffers_.emplace_back([=](const Call&, const Buffers& buffers) {
    return whole.floats(buffers) + first * whole.layout.strides[axis];
  });
  Value part = whole;
  part.buffer = buffers_.size() - 1;
  part.layout.shape[axis] = count;
  return part;
}

void Program::append(const dnnl::primitive_desc_base& primitive, std::map<int, Placed> arguments) {
  if (const Desc scratch = primitive.scratchpad_desc(); scratch.get_size() > 0) {
    arguments.emplace(DNNL_ARG_SCRATCHPAD, allocate(scratch));
  }
  add_loop([kernel = dnnl::primitive(primitive.get()),
            arguments = std::move(arguments)](const Buffers& buffers) {
    std::unordered_map<int, dnnl::memory> memories;
    for (const auto& [role, placed] : arguments) {
      memories.emplace(role, dnnl::memory(placed.desc, engine(), buffers[placed.buffer]));
    }
    kernel.execute(stream(), memories);
    stream().wait();
  });
}

void Program::reorder(const Placed& from, const Placed& to) {
  append(dnnl::reorder::primitive_desc(engine(), from.desc, engine(), to.desc, attributes_with()),
         {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

void Program::add(const dnnl::primitive_desc& primitive, const Arguments& reads,
                  const Arguments& writes) {
  std::map<int, Placed> placed;
  for (const Arguments* list : {&reads, &writes}) {
    for (const auto& [role, value] : *list) {
      const Desc chosen = primitive.query_md(dnnl::query::exec_arg_md, role);
      if (placed.contains(role)) continue;
      // oneDNN 2.6 does not answer for the operands of post-ops.
      const bool as_given = chosen.is_zero() || chosen == value.desc();
      placed.emplace(role, as_given ? Placed{value.buffer, value.desc()} : allocate(chosen));
      if (list == &reads && !as_given) reorder({value.buffer, value.desc()}, placed.at(role));
    }
  }
  if (const Desc workspace = primitive.workspace_desc(); !workspace.is_zero()) {
    if (!workspace_) workspace_ = allocate(workspace);
    placed.emplace(DNNL_ARG_WORKSPACE, *workspace_);
  }
  append(primitive, placed);
  for (const auto& [role, value] : writes) {
    if (placed.at(role).buffer != value.buffer)
      reorder(placed.at(role), {value.buffer, value.desc()});
  }
  implementation_ +=
      (implementation_.empty() ? "" : " + ") + std::string(primitive.impl_info_str());
}

void Program::copy(const Value& from, const Value& to) {
  reorder({from.buffer, from.desc()}, {to.buffer, to.desc()});
}

Value Program::widened(const Value& value) {
  Value wide = temporary(value.layout.shape);
  copy(value, wide);
  return wide;
}

void Program::sum(const Value& from, const Value& to) {
  const Value target = to.with_rank(from.layout.rank());
  if (from.layout.shape == target.layout.shape) return copy(from, target);
  add(describe<dnnl::reduction>(attributes_with(), algorithm::reduction_sum, from.desc(),
                                target.desc(), 0.F, 0.F),
      {{DNNL_ARG_SRC, from}}, {{DNNL_ARG_DST, target}});
}

void Program::add_loop(std::function<void(const Buffers&)> loop) {
  add_loop_with_call(
      [loop = std::move(loop)](const Call&, const Buffers& buffers) { loop(buffers); });
}

void Program::add_loop_with_call(std::function<void(const Call&, const Buffers&)> loop) {
  steps_.push_back(std::move(loop));
}

void Program::operator()(const Call& call) const {
  Buffers buffers;
  for (const auto& locate : buffers_) buffers.push_back(locate(call, buffers));
  for (const auto& step : steps_) step(call, buffers);
}

}  // namespace ulpgate::kernels::onednn
