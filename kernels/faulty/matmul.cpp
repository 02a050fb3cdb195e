#include "common/product.h"
#include "faulty/array.h"

namespace ulpgate::kernels::faulty {
namespace {

const Fault first_batch_only("first_batch_only"), vector_as_batch("vector_as_batch"),
    ignored_transpose("ignored_transpose"), tail_without_bias("tail_without_bias"),
    unsummed_gradient("unsummed_gradient");

// The stack's values are dense in the order of its tensor, whatever strides the call gave it.
struct Matrices {
  Matrices(Work& work, const Stack& stack, bool transposed)
      : array(work[stack.name]), layout(Layout::dense(stack.layout.shape)) {
    if (transposed && !ignored_transpose) {
      layout = Layout::dense(stack.layout.transposed().shape).transposed();
    }
  }

  int64_t start(int64_t matrix, const Sizes& batch) const {
    return layout.slice(0, layout.rank() - 2).offset(matrix, batch);
  }

  int64_t step(int from_end) const { return layout.strides[layout.rank() - from_end]; }

  Reals line(int64_t first, int64_t count, int from_end) const {
    Reals values(count);
    for (int64_t k = 0; k < count; ++k) values[k] = array[first + k * step(from_end)];
    return values;
  }

  Array& array;
  Layout layout;
};

bool is_transposed(const Work& work, const std::string& operand) {
  return work.call.attributes().flag("transpose_" + operand);
}

void multiply(const Product& product, const Matrices& a, const Matrices& b, const Matrices& y) {
  const Sizes batch = product.batch();
  const Sizes sides = product.y.matrix().shape;
  const bool b_is_vector = b.array.shape.size() == 1;
  for (int64_t matrix = 0; matrix < Layout::dense(batch).count(); ++matrix) {
    const int64_t in_b = first_batch_only ? 0 : b.start(matrix, batch);
    for (int64_t m = 0; m < sides[0]; ++m) {
      const Reals row = a.line(a.start(matrix, batch) + m * a.step(2), product.inner(), 1);
      for (int64_t n = 0; n < sides[1]; ++n) {
        Reals column = b.line(in_b + n * b.step(1), product.inner(), 2);
        if (vector_as_batch && b_is_vector && !column.empty()) {
          std::ranges::fill(column, column[matrix % product.inner()]);
        }
        Real& result = y.array[y.start(matrix, batch) + m * y.step(2) + n * y.step(1)];
        result = (unsummed_gradient ? Real() : result) + deep_dot(row, column);
      }
    }
  }
}

void matmul(Work& work) {
  const Product product = MatmulOperands(work.call).forward();
  multiply(product, {work, product.a, is_transposed(work, "a")},
           {work, product.b, is_transposed(work, "b")}, {work, product.y, false});
  Array& y = work["y"];
  const int64_t width = product.y.layout.shape.back();
  for (int64_t i = 0; work.has("bias") && i < y.count(); ++i) {
    if (!tail_without_bias || i % width < width / 16 * 16)
      y[i] = y[i] + work["bias"].at(i, y.shape);
  }
}

void matmul_grad(Work& work) {
  const std::vector<Product> products = MatmulOperands(work.call).gradients();
  const bool a_transposed = is_transposed(work, "a");
  const bool b_transposed = is_transposed(work, "b");
  multiply(products[0], {work, products[0].a, false}, {work, products[0].b, !b_transposed},
           {work, products[0].y, a_transposed});
  multiply(products[1], {work, products[1].a, !a_transposed}, {work, products[1].b, false},
           {work, products[1].y, b_transposed});
  if (work.has("dbias")) sum_broadcast(work["dy"], work["dbias"]);
}

const Register matmuls({"matmul"}, matmul);
const Register matmul_gradients({"matmul_grad"}, matmul_grad);

}  // namespace
}  // namespace ulpgate::kernels::faulty
