#include "onednn/epilogue.h"

namespace ulpgate::kernels::onednn {
namespace {

using Flags = dnnl::normalization_flags;

// What layer and batch normalisation share. oneDNN holds parameters and statistics in f32.
class Normalisation {
 public:
  Normalisation(const Call& call, Program& program)
      : call_(call),
        program_(program),
        by_channel_(call.op().starts_with("batch")),
        given_(by_channel_ && !call.attributes().flag("training_mode")),
        epsilon_(call.attributes().real("epsilon")),
        x_(data(program.input(call, "x"))) {
    if (call.op().starts_with("rms")) flags_ |= rms_norm_flag();
    if (given_) flags_ |= Flags::use_global_stats;
    reads_ = {{DNNL_ARG_SRC, x_}, {DNNL_ARG_SCALE, parameter("scale")}};
    if (call.has_input("bias")) {
      flags_ |= Flags::use_shift;
      reads_.emplace(DNNL_ARG_SHIFT, parameter("bias"));
    }
    const Sizes rows =
        by_channel_ ? Sizes{width()} : x_.layout.slice(0, x_.layout.rank() - 1).shape;
    statistics_.emplace(DNNL_ARG_VARIANCE,
                        given_ ? parameter("variance") : program.temporary(rows));
    if (!call.op().starts_with("rms"))
      statistics_.emplace(DNNL_ARG_MEAN, given_ ? parameter("mean") : program.temporary(rows));
  }

  template <class Forward>
  auto forward(const Value& y) {
    Program::Arguments reads = reads_;
    Program::Arguments writes = {{DNNL_ARG_DST, y}};
    (given_ ? reads : writes).insert(statistics_.begin(), statistics_.end());
    const auto attributes = fuse_epilogue(call_, program_, y, reads);
    const prop_kind purpose = given_ && call_.has_output("y") ? prop_kind::forward_inference
                                                              : prop_kind::forward_training;
    auto primitive = with_pair(desc(x_), desc(y), [&](const auto&... tensors) {
      return describe<Forward>(attributes, purpose, tensors..., epsilon_, flags_);
    });
    program_.add(primitive, reads, writes);
    return primitive;
  }

  template <class Forward, class Backward>
  void backward() {
    Value y = program_.temporary(x_.layout.shape, x_.type);
    y.any_layout = x_.any_layout;
    const auto hint = forward<Forward>(y);
    const Value dy = data(program_.input(call_, "dy"));
    const Value dx = data(program_.output(call_, "dx"));
    Program::Arguments reads = reads_;
    if (!gradient_takes_shift) reads.erase(DNNL_ARG_SHIFT);
    reads.insert(statistics_.begin(), statistics_.end());
    reads.emplace(DNNL_ARG_DIFF_DST, dy);
    Program::Arguments writes = {{DNNL_ARG_DIFF_SRC, dx},
                                 {DNNL_ARG_DIFF_SCALE, program_.temporary({width()})}};
    if (call_.has_output("dbias"))
      writes.emplace(DNNL_ARG_DIFF_SHIFT, program_.temporary({width()}));
    program_.add(with_pair(desc(dx), desc(dy),
                           [&](const auto&... gradients) {
                             return describe_backward<Backward>(attributes_with(), hint,
                                                                prop_kind::backward, gradients...,
                                                                desc(x_), epsilon_, flags_);
                           }),
                 reads, writes);
    for (const auto& [role, name] :
         {std::pair(DNNL_ARG_DIFF_SCALE, "dscale"), std::pair(DNNL_ARG_DIFF_SHIFT, "dbias")}) {
      if (!writes.contains(role)) continue;
      const Value gradient = program_.output(call_, name);
      program_.copy(writes.at(role).viewed(Layout::dense(gradient.layout.shape)), gradient);
    }
  }

  // Layer normalisation works on the last axis alone, so the normalised axes become one.
  Value data(const Value& tensor) const {
    if (by_channel_) return tensor;
    const int axis = call_.attributes().integer("axis");
    Layout layout = tensor.layout;
    if (axis + 1 < layout.rank()) {
      call_.require_dense();
      call_.require_no_epilogue();
      layout =
          Layout::dense({layout.slice(0, axis).count(), layout.slice(axis, layout.rank()).count()});
    }
    return tensor.viewed(layout.with_rank(2));
  }

 private:
  int64_t width() const { return by_channel_ ? x_.layout.shape[1] : x_.layout.shape.back(); }
  Desc desc(const Value& value) const { return by_channel_ ? value.channels_last() : value.desc(); }

  Value parameter(const std::string& name) {
    const Value given = program_.input(call_, name);
    const Layout x = Layout::of(call_.input("x"));
    const int axis = by_channel_ ? 0 : call_.attributes().integer("axis");
    if (given.layout.count() != width() ||
        (!by_channel_ &&
         given.layout.with_rank(x.rank()).slice(axis, x.rank()).count() != width())) {
      throw Unsupported("no " + name + " that broadcasts");
    }
    return program_.widened(given).viewed(Layout::dense({width()}));
  }

  const Call& call_;
  Program& program_;
  bool by_channel_;
  bool given_;
  float epsilon_;
  Value x_;
  Flags flags_ = Flags::use_scale;
  Program::Arguments reads_;
  Program::Arguments statistics_;
};

template <class Forward>
void normalize(const Call& call, Program& program) {
  Normalisation normalisation(call, program);
  normalisation.forward<Forward>(normalisation.data(program.output(call)));
}

template <class Forward, class Backward>
void normalize_grad(const Call& call, Program& program) {
  Normalisation(call, program).backward<Forward, Backward>();
}

using Layer = dnnl::layer_normalization_forward;
using Batch = dnnl::batch_normalization_forward;

const Register layer({"layer_norm", "rms_norm"}, {normalize<Layer>, true, "x", any_floats});
const Register batch({"batch_norm"}, {normalize<Batch>, true, "x", any_floats});
const Register layer_grad({"layer_norm_grad", "rms_norm_grad"},
                          {normalize_grad<Layer, dnnl::layer_normalization_backward>, false, "dy",
                           any_floats});
const Register batch_grad({"batch_norm_grad"},
                          {normalize_grad<Batch, dnnl::batch_normalization_backward>, false, "dy"});

}  // namespace
}  // namespace ulpgate::kernels::onednn
