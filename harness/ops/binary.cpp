// add and mul, with NumPy's broadcasting.
#include "ops/op.h"

namespace ulpgate {
namespace {

const RegisterOp add(elementwise_op("add", {"a", "b"}, {},
                                    [](auto& in, auto&) { return in[0] + in[1]; }));
const RegisterOp mul(elementwise_op("mul", {"a", "b"}, {},
                                    [](auto& in, auto&) { return in[0] * in[1]; }));

}  // namespace
}  // namespace ulpgate
