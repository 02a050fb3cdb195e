// matmul and its gradients as plain products of stacks of matrices.
#pragma once

#include <optional>

#include "common/layout.h"

namespace ulpgate::kernels {

struct Stack {
  std::string name;  // of the tensor
  Layout layout;

  Stack transposed() const { return {name, layout.transposed()}; }
  Layout batch() const { return layout.slice(0, layout.rank() - 2); }
  Layout matrix() const { return layout.slice(layout.rank() - 2, layout.rank()); }
};

// y[..., m, n] = a[..., m, k] b[..., k, n], all of one rank, with vectors promoted and transposes
// applied. A batch axis on which only y has size 1 is summed over.
struct Product {
  Stack a;
  Stack b;
  Stack y;

  // The batch sizes that a and b broadcast to.
  Sizes batch() const {
    Sizes sizes = a.batch().shape;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] == 1) sizes[axis] = b.layout.shape[axis];
    }
    return sizes;
  }

  int64_t inner() const { return a.layout.shape.back(); }
};

// The tensors of a matmul or matmul_grad call in that form.
class MatmulOperands {
 public:
  explicit MatmulOperands(const sdk::Call& call) : call_(call) {}

  // For a tensor with the shape of the operand "a" or "b".
  Stack like_operand(const std::string& operand, const sdk::TensorView& tensor) const {
    return {tensor.name(), like_operand(operand, Layout::of(tensor))};
  }

  Layout like_operand(const std::string& operand, Layout layout) const {
    if (layout.rank() == 1) {
      layout = layout.with_axis(operand == "a" ? 0 : 1);
    } else if (call_.attributes().flag("transpose_" + operand)) {
      layout = layout.transposed();
    }
    return layout.with_rank(rank());
  }

  // For a tensor that broadcasts to the output.
  Stack like_output(const sdk::TensorView& tensor) const {
    return {tensor.name(), like_output(Layout::of(tensor))};
  }

  Layout like_output(const Layout& given) const {
    const int lost = (is_vector("a") ? 1 : 0) + (is_vector("b") ? 1 : 0);
    Layout layout = given.with_rank(rank() - lost);
    if (is_vector("b")) layout = layout.with_axis(layout.rank());
    if (is_vector("a")) layout = layout.with_axis(layout.rank() - 1);
    return layout;
  }

  Product forward() const { return {operand("a"), operand("b"), like_output(call_.output())}; }

  // da and db.
  std::vector<Product> gradients() const {
    const Stack dy = like_output(call_.input("dy"));
    return {{dy, operand("b").transposed(), like_operand("a", call_.output("da"))},
            {operand("a").transposed(), dy, like_operand("b", call_.output("db"))}};
  }

 private:
  Stack operand(const std::string& name) const { return like_operand(name, call_.input(name)); }
  bool is_vector(const std::string& name) const { return call_.input(name).rank() == 1; }
  int rank() const { return std::max({2, call_.input("a").rank(), call_.input("b").rank()}); }

  const sdk::Call& call_;
};

}  // namespace ulpgate::kernels
