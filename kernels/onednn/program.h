// A kernel as a list of oneDNN primitives. Every buffer that they write comes from the harness.
#pragma once

#include <map>
#include <optional>
#include <ulpgate/plugin.hpp>

#include "common/layout.h"
#include "onednn/compat.h"

namespace ulpgate::kernels::onednn {

using sdk::Call;
using sdk::Unsupported;

// Throws Unsupported.
DataType data_type(sdk::Type type);

// A view of a tensor or a temporary buffer.
struct Value {
  size_t buffer;
  Layout layout;
  DataType type;
  bool any_layout = false;

  // With the strides unchanged. oneDNN has no scalars, so one becomes a vector.
  Desc desc() const;
  // For the primitives that can choose a layout: theirs, if the case allows it.
  Desc preferred() const;
  // For those that cannot, but are fastest with the channels last.
  Desc channels_last() const;

  float* floats(const std::vector<void*>& buffers) const {
    return static_cast<float*>(buffers[buffer]);
  }
  Value viewed(Layout view) const { return {buffer, std::move(view), type, any_layout}; }
  Value with_rank(int rank) const { return viewed(layout.with_rank(rank)); }
};

// Scratch space is ours to allocate.
dnnl::primitive_attr attributes_with(const dnnl::post_ops& steps = {});

class Program {
 public:
  using Arguments = std::map<int, Value>;  // by DNNL_ARG_*
  using Buffers = std::vector<void*>;

  Value input(const Call& call, const std::string& name);
  Value output(const Call& call, const std::string& name = "y");
  Value temporary(const Sizes& shape, DataType type = DataType::f32);
  // So many positions of an axis of f32, from `first` on.
  Value part_of(const Value& whole, int axis, int64_t first, int64_t count);

  // Values are reordered to and from the layouts that the primitive chose. One that it both reads
  // and writes is in both lists. A workspace passes from one primitive to the next.
  void add(const dnnl::primitive_desc& primitive, const Arguments& reads, const Arguments& writes);
  void copy(const Value& from, const Value& to);
  // A dense copy in f32.
  Value widened(const Value& value);
  // Sums over the axes on which `to` has size 1.
  void sum(const Value& from, const Value& to);
  // For the little that oneDNN has no primitive for.
  void add_loop(std::function<void(const Buffers&)> loop);
  void add_loop_with_call(std::function<void(const Call&, const Buffers&)> loop);

  // The primitives' own names for their kernels, without the reorders.
  const std::string& implementation() const { return implementation_; }
  // For a kernel that is about to repeat its steps.
  void forget_names() { implementation_.clear(); }
  void operator()(const Call& call) const;

 private:
  struct Placed {
    size_t buffer;
    Desc desc;
  };

  Value tensor(const sdk::TensorView& tensor, bool is_output);
  Placed allocate(const Desc& desc);
  void reorder(const Placed& from, const Placed& to);
  void append(const dnnl::primitive_desc_base& primitive, std::map<int, Placed> arguments);

  // Each gets those before it.
  std::vector<std::function<void*(const Call&, const Buffers&)>> buffers_;
  std::vector<std::function<void(const Call&, const Buffers&)>> steps_;
  std::optional<Placed> workspace_;
  std::string implementation_;
};

// Each file registers the ops that it translates.
using Translate = std::function<void(const Call&, Program&)>;

// oneDNN refuses the mixtures that it has no kernel for.
inline const sdk::Takes any_floats = {{sdk::Type::f32, sdk::Type::f16, sdk::Type::bf16}};

struct Translation {
  Translate translate;
  bool fuses = false;             // it handles an epilogue
  std::string overwritable = {};  // the input that the output may share
  sdk::Takes takes = {};
};

std::map<std::string, Translation>& translations();

struct Register {
  Register(const std::vector<std::string>& ops, const Translation& translation) {
    for (const std::string& op : ops) translations()[op] = translation;
  }
};

}  // namespace ulpgate::kernels::onednn
