// What a kernel sees of its problem: C++ views of the structs in plugin.h.
#pragma once

#include <ulpgate/plugin.h>

#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <ulpgate/types.hpp>
#include <vector>

namespace ulpgate::sdk {

using Sizes = std::vector<int64_t>;

template <class Item>
const Item* find_named(const Item* const* list, std::string_view name) {
  while (*list != nullptr && (*list)->name != name) ++list;
  return *list;
}

template <class Item>
const Item& named(const Item* const* list, std::string_view name) {
  const Item* item = find_named(list, name);
  if (item == nullptr) throw std::invalid_argument("the problem has no " + std::string(name));
  return *item;
}

template <class View, class Item>
std::vector<View> views_of(const Item* const* list) {
  std::vector<View> views;
  for (; *list != nullptr; ++list) views.emplace_back(**list);
  return views;
}

class TensorView {
 public:
  explicit TensorView(const ulpgate_tensor& raw) : raw_(&raw) {}

  std::string name() const { return raw_->name; }
  const ulpgate_tensor& raw() const { return *raw_; }
  const DLTensor& dlpack() const { return raw_->tensor; }
  Sizes shape() const { return {dlpack().shape, dlpack().shape + dlpack().ndim}; }
  Sizes strides() const { return {dlpack().strides, dlpack().strides + dlpack().ndim}; }
  int rank() const { return dlpack().ndim; }
  // 0 for a four-bit type.
  size_t element_bytes() const { return dlpack().dtype.bits / 8; }
  bool any_layout() const { return (raw_->flags & ULPGATE_ANY_LAYOUT) != 0; }
  // The input whose memory this output shares, or "".
  std::string alias() const { return (raw_->flags & ULPGATE_IN_PLACE) != 0 ? raw_->alias : ""; }

  template <class T = void>
  T* data() const {
    return static_cast<T*>(dlpack().data);
  }

  // Throws Unsupported for a type that this header does not know.
  Type type() const {
    for (size_t row = 0; row < type_table.size(); ++row) {
      if (type_table[row].code == dlpack().dtype.code &&
          type_table[row].bits == dlpack().dtype.bits)
        return static_cast<Type>(row);
    }
    throw Unsupported("no kernel for the type of " + name());
  }

  // An element of any type, at its offset in host memory. Neither applies a scale.
  double get(int64_t offset) const {
    const TypeInfo& info = info_of(type());
    return decode(info, load_bits(info, data(), offset));
  }
  void set(int64_t offset, double value) const {
    const TypeInfo& info = info_of(type());
    store_bits(info, data(), offset, encode(info, value));
  }

  // An element stands for (element - zero point) * scale. These name inputs, or are "".
  std::string scale() const { return parameter(&ulpgate_tensor::scale); }
  std::string zero_point() const { return parameter(&ulpgate_tensor::zero_point); }
  bool is_quantized() const { return !scale().empty() || !zero_point().empty(); }
  // The elements on each axis that share a scale and a zero point.
  Sizes block() const {
    return is_quantized() ? Sizes(raw_->block, raw_->block + rank()) : shape();
  }

  // Where, in its scale or zero point, the value lies for this tensor's row-major position `index`.
  int64_t offset_in(const TensorView& parameter, int64_t index) const {
    int64_t offset = 0;
    for (int axis = parameter.rank(); axis-- > 0; index /= dlpack().shape[axis]) {
      offset += index % dlpack().shape[axis] / raw_->block[axis] * parameter.dlpack().strides[axis];
    }
    return offset;
  }

  int64_t count() const {
    int64_t count = 1;
    for (int axis = 0; axis < rank(); ++axis) count *= dlpack().shape[axis];
    return count;
  }

  // Row-major, without gaps.
  bool dense() const {
    int64_t expected = 1;
    for (int axis = rank(); axis-- > 0; expected *= dlpack().shape[axis]) {
      if (dlpack().shape[axis] > 1 && dlpack().strides[axis] != expected) return count() == 0;
    }
    return true;
  }

  // Where the element lies that broadcasts to the row-major position `index` of `space`.
  int64_t offset(int64_t index, const Sizes& space) const {
    int64_t offset = 0;
    auto size = space.rbegin();
    for (int axis = rank(); axis-- > 0; index /= *size++) {
      if (dlpack().shape[axis] > 1) offset += index % *size * dlpack().strides[axis];
    }
    return offset;
  }

 private:
  // The first release's struct ends before these.
  std::string parameter(const char* ulpgate_tensor::*name) const {
    const bool known = raw_->size > offsetof(ulpgate_tensor, block);
    return known && raw_->*name != nullptr ? raw_->*name : "";
  }

  const ulpgate_tensor* raw_;
};

class Attributes {
 public:
  explicit Attributes(const ulpgate_attribute* const* list) : list_(list) {}

  bool has(std::string_view name) const { return find_named(list_, name) != nullptr; }
  int64_t integer(std::string_view name) const { return integers(name).at(0); }
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const { return reals(name).at(0); }

  Sizes integers(std::string_view name) const {
    const ulpgate_attribute& found = holding(&ulpgate_attribute::integers, name);
    return {found.integers, found.integers + found.count};
  }

  std::vector<double> reals(std::string_view name) const {
    const ulpgate_attribute& found = holding(&ulpgate_attribute::reals, name);
    return {found.reals, found.reals + found.count};
  }

  std::string text(std::string_view name) const {
    return holding(&ulpgate_attribute::text, name).text;
  }

  std::string text_or(std::string_view name, const std::string& fallback) const {
    return has(name) ? text(name) : fallback;
  }

 private:
  template <class Field>
  const ulpgate_attribute& holding(Field ulpgate_attribute::*field, std::string_view name) const {
    const ulpgate_attribute& found = named(list_, name);
    if (found.*field == nullptr && found.count > 0) {
      throw std::invalid_argument("the attribute " + std::string(name) + " has another type");
    }
    return found;
  }

  const ulpgate_attribute* const* list_;
};

struct Step {
  explicit Step(const ulpgate_step& raw)
      : op(raw.op), attributes(raw.attributes), input(raw.input != nullptr ? raw.input : "") {}

  std::string op;
  Attributes attributes;
  std::string input;
};

class Host {
 public:
  explicit Host(const ulpgate_host& host) : host_(&host) {}

  void report(const std::string& key, const std::string& value) const {
    host_->report(host_, key.c_str(), value.c_str());
  }

  void* stream() const { return host_->stream; }

  // Guarded and poisoned, and valid until the kernel returns.
  template <class T = std::byte>
  T* allocate(size_t count) const {
    void* memory = host_->allocate(host_, count * sizeof(T));
    if (memory == nullptr) throw std::bad_alloc();
    return static_cast<T*>(memory);
  }

 private:
  const ulpgate_host* host_;
};

class Call : public Host {
 public:
  Call(const ulpgate_host& host, const ulpgate_problem& problem) : Host(host), problem_(&problem) {}

  std::string op() const { return problem_->op; }
  // The first output's, or y's in attention. In a plain problem it is the case's.
  Type type() const {
    return (op() == "attention" && has_output("y") ? output() : TensorView(*problem_->outputs[0]))
        .type();
  }
  Attributes attributes() const { return Attributes(problem_->attributes); }
  Attributes options() const { return Attributes(problem_->options); }
  std::vector<Step> epilogue() const { return views_of<Step>(problem_->epilogue); }
  // Whether the case needs the same bits from every call.
  bool deterministic() const { return (flags() & ULPGATE_DETERMINISTIC) != 0; }

  bool has_input(std::string_view name) const {
    return find_named(problem_->inputs, name) != nullptr;
  }
  bool has_output(std::string_view name) const {
    return find_named(problem_->outputs, name) != nullptr;
  }
  TensorView input(std::string_view name) const {
    return TensorView(named(problem_->inputs, name));
  }
  TensorView output(std::string_view name = "y") const {
    return TensorView(named(problem_->outputs, name));
  }
  std::vector<TensorView> inputs() const { return views_of<TensorView>(problem_->inputs); }
  std::vector<TensorView> outputs() const { return views_of<TensorView>(problem_->outputs); }

  std::vector<TensorView> tensors() const {
    std::vector<TensorView> all = inputs();
    for (const TensorView& output : outputs()) all.push_back(output);
    return all;
  }

  // Whether it is a tensor's scale or zero point.
  bool is_parameter(const TensorView& input) const {
    return std::ranges::any_of(tensors(), [&](const TensorView& tensor) {
      return tensor.scale() == input.name() || tensor.zero_point() == input.name();
    });
  }

  // One type throughout, and no scales or zero points. Labels and lengths may be i32, and
  // attention's lse is f32 unless the rest is f64.
  bool has_one_type() const {
    return std::ranges::all_of(tensors(), [&](const TensorView& tensor) {
      const std::string name = tensor.name();
      const bool indices =
          (name == "labels" || name == "nonpad_kv_seqlen") && tensor.type() == Type::i32;
      const bool in_f32 = name == "lse" && op() == "attention" && type() != Type::f64;
      return (indices || tensor.type() == (in_f32 ? Type::f32 : type())) && !tensor.is_quantized();
    });
  }
  bool is_plain() const { return is_plain_float(type()) && has_one_type(); }

  // The same call with other tensors, for a kernel that converts them first.
  template <class Run>
  void with_tensors(const std::vector<const ulpgate_tensor*>& new_inputs,
                    const std::vector<const ulpgate_tensor*>& new_outputs, Run run) const {
    std::array lists = {new_inputs, new_outputs};
    for (auto& list : lists) list.push_back(nullptr);
    const ulpgate_problem problem = {
        sizeof problem,       problem_->op,       lists[0].data(),   lists[1].data(),
        problem_->attributes, problem_->epilogue, problem_->options, flags()};
    Call changed = *this;
    changed.problem_ = &problem;
    run(changed);
  }

  // Each of these throws Unsupported.
  void require_type(const std::vector<Type>& types) const {
    if (std::find(types.begin(), types.end(), type()) == types.end()) {
      throw Unsupported("no " + name_of(type()) + " kernel");
    }
    if (!has_one_type()) throw Unsupported("no kernel for mixed types");
  }

  void require_dense() const {
    for (const TensorView& tensor : tensors()) {
      if (!tensor.dense()) throw Unsupported("only dense tensors");
    }
  }

  void require_no_epilogue() const {
    if (!epilogue().empty()) throw Unsupported("no epilogues");
  }

  void require_out_of_place() const {
    for (const TensorView& tensor : outputs()) {
      if (!tensor.alias().empty()) throw Unsupported("not in place");
    }
  }

 private:
  // The first release's struct ends before them.
  uint32_t flags() const {
    return problem_->size > offsetof(ulpgate_problem, flags) ? problem_->flags : 0;
  }

  const ulpgate_problem* problem_;
};

}  // namespace ulpgate::sdk
