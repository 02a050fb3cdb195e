// matmul and its gradients, one GEMM for each matrix of the batch.
#include <set>
#include <ulpgate/plugin.hpp>

#include "openblas/library.h"

namespace ulpgate::kernels::openblas {
namespace {

using sdk::Call;
using sdk::Type;

template <class Real>
void copy_broadcast(const Real* from, const Layout& source, Real* to, const Layout& target) {
  for (int64_t i = 0; i < target.count(); ++i) {
    to[target.offset(i, target.shape)] = from[source.offset(i, target.shape)];
  }
}

template <class Real>
void set_to_zero(Real* to, const Layout& target) {
  const Real zero = 0;
  copy_broadcast(&zero, {}, to, target);
}

// With `onto`, it adds to what y holds.
template <class Real>
void multiply(const Call& call, const Product& product, bool onto) {
  const Gemm arguments = to_gemm(product);
  const Sizes batch = product.batch();
  const int64_t matrices = Layout::dense(batch).count();
  Real* y = call.output(product.y.name).data<Real>();
  if (matrices == 0) set_to_zero(y, product.y.layout);
  std::set<int64_t> written;
  for (int64_t i = 0; i < matrices; ++i) {
    const Real* a = call.input(product.a.name).data<Real>() + product.a.batch().offset(i, batch);
    const Real* b = call.input(product.b.name).data<Real>() + product.b.batch().offset(i, batch);
    const int64_t place = product.y.batch().offset(i, batch);
    const Real beta = !written.insert(place).second || onto ? 1 : 0;
    gemm(arguments, arguments.b_first ? b : a, arguments.b_first ? a : b, beta, y + place);
  }
}

template <class Real>
void matmul(const Call& call) {
  const bool biased = call.has_input("bias");
  if (biased) {
    copy_broadcast(call.input("bias").data<Real>(), Layout::of(call.input("bias")),
                   call.output().data<Real>(), Layout::of(call.output()));
  }
  multiply<Real>(call, MatmulOperands(call).forward(), biased);
}

template <class Real>
void matmul_grad(const Call& call) {
  for (const Product& product : MatmulOperands(call).gradients()) {
    multiply<Real>(call, product, false);
  }
  if (!call.has_output("dbias")) return;
  const sdk::TensorView dy = call.input("dy");
  const sdk::TensorView dbias = call.output("dbias");
  const Sizes space = dy.shape();
  set_to_zero(dbias.data<Real>(), Layout::of(dbias));
  for (int64_t i = 0; i < dy.count(); ++i) {
    dbias.data<Real>()[dbias.offset(i, space)] += dy.data<Real>()[dy.offset(i, space)];
  }
}

sdk::Kernel plan(const Call& call) {
  call.require_type({Type::f32, Type::f64});
  call.require_no_epilogue();
  call.require_out_of_place();
  const bool forward = call.op() == "matmul";
  const MatmulOperands operands(call);
  for (const Product& product : forward ? std::vector{operands.forward()} : operands.gradients()) {
    to_gemm(product);
  }
  const bool wide = call.type() == Type::f64;
  call.report("implementation", (wide ? "dgemm:" : "sgemm:") + core_name());
  if (forward) return wide ? matmul<double> : matmul<float>;
  return wide ? matmul_grad<double> : matmul_grad<float>;
}

}  // namespace
}  // namespace ulpgate::kernels::openblas

ULPGATE_PLUGIN("openblas", backend) {
  using namespace ulpgate::kernels::openblas;
  backend.open = load;
  backend.planners = {{"matmul", plan}, {"matmul_grad", plan}};
}
