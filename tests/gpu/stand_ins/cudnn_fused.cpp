// Runs a graph of products, elementwise steps and reductions one step at a time, in f64. It knows
// nothing of attention, so a right answer shows that the graph means attention.
#include <cmath>
#include <optional>

#include "cudnn_records.h"

namespace ulpgate::test {
namespace {

double pointwise(int64_t mode, double x, double b, double t) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD:
      return x + b;
    case CUDNN_POINTWISE_MUL:
      return x * b;
    // With these two guards a row whose scores are all -inf gives zeros, as we assume of cuDNN.
    case CUDNN_POINTWISE_SUB:
      return x == -INFINITY ? x : x - b;
    case CUDNN_POINTWISE_DIV:
      return x == 0 ? 0 : x / b;
    case CUDNN_POINTWISE_EXP:
      return std::exp(x);
    case CUDNN_POINTWISE_LOG:
      return std::log(x);
    case CUDNN_POINTWISE_TANH_FWD:
      return std::tanh(x);
    case CUDNN_POINTWISE_CMP_GE:
      return x >= b;
    case CUDNN_POINTWISE_CMP_GT:
      return x > b;
    case CUDNN_POINTWISE_CMP_LT:
      return x < b;
    case CUDNN_POINTWISE_LOGICAL_AND:
      return x != 0 && b != 0;
    case CUDNN_POINTWISE_BINARY_SELECT:
      return t != 0 ? x : b;
    default:
      throw std::logic_error("the stand-in lacks this pointwise mode");
  }
}

// An axis of the tensor that is shorter than the space's is shared by neighbours: all of them if
// its size is 1, and a group of heads otherwise.
struct View {
  double get(const Sizes& at, const Sizes& space) const {
    const Layout& layout = tensor.layout;
    int64_t offset = 0;
    for (size_t i = 0; i < at.size(); ++i)
      offset += at[i] * layout.shape[i] / space[i] * layout.strides[i];
    return tensor.values.get(offset);
  }

  BoundTensor tensor;
};

class Interpreter {
 public:
  explicit Interpreter(const DescriptorRecord& pack) : pack_(pack) {}

  void run(const DescriptorRecord& operation) {
    if (operation.type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) return multiply(operation);
    if (operation.type == CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR) return reduce(operation);
    apply(operation);
  }

 private:
  // Temporaries are kept in f64, unless their type has 16 bits.
  View view(const DescriptorRecord& operation, Key key) {
    const DescriptorRecord& tensor = operation.part(key);
    if (!tensor.has(CUDNN_ATTR_TENSOR_IS_VIRTUAL)) return {tensor_of(tensor, pack_)};
    const Layout layout = Layout::dense(tensor[CUDNN_ATTR_TENSOR_DIMENSIONS]);
    std::vector<double>& memory = temporaries_[&tensor];
    memory.resize(layout.count());
    const auto type = static_cast<cudnnDataType_t>(tensor[CUDNN_ATTR_TENSOR_DATA_TYPE][0]);
    const bool narrow = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
    return {{layout, values_of(memory.data(), narrow ? type : CUDNN_DATA_DOUBLE)}};
  }

  std::optional<View> view_if_given(const DescriptorRecord& operation, Key key) {
    return operation.has(key) ? std::optional(view(operation, key)) : std::nullopt;
  }

  template <class Compute>
  static void fill(const View& result, Compute compute) {
    const BoundTensor& y = result.tensor;
    for_each_place(y.layout.shape,
                   [&](const Sizes& at) { y.values.set(offset_of(y.layout, at), compute(at)); });
  }

  void apply(const DescriptorRecord& operation) {
    const DescriptorRecord& settings = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const int64_t mode = settings[CUDNN_ATTR_POINTWISE_MODE][0];
    const View x = view(operation, CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const View b = view_if_given(operation, CUDNN_ATTR_OPERATION_POINTWISE_BDESC).value_or(x);
    const View t = view_if_given(operation, CUDNN_ATTR_OPERATION_POINTWISE_TDESC).value_or(x);
    const Sizes& space = x.tensor.layout.shape;
    fill(view(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC), [&](const Sizes& at) {
      return mode == CUDNN_POINTWISE_GEN_INDEX
                 ? static_cast<double>(at[settings[CUDNN_ATTR_POINTWISE_AXIS][0]])
                 : pointwise(mode, x.get(at, space), b.get(at, space), t.get(at, space));
    });
  }

  // Along the last axis.
  void reduce(const DescriptorRecord& operation) {
    const bool adds =
        operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC)[CUDNN_ATTR_REDUCTION_OPERATOR][0] ==
        CUDNN_REDUCE_TENSOR_ADD;
    const View x = view(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    const Sizes& space = x.tensor.layout.shape;
    fill(view(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC), [&](Sizes at) {
      double result = adds ? 0 : -INFINITY;
      for (; at[3] < space[3]; ++at[3])
        result = adds ? result + x.get(at, space) : std::max(result, x.get(at, space));
      return result;
    });
  }

  void multiply(const DescriptorRecord& operation) {
    const View a = view(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC);
    const View b = view(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC);
    const View c = view(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    const Sizes& a_space = a.tensor.layout.shape;
    const Sizes b_space = {a_space[0], a_space[1], a_space[3], c.tensor.layout.shape[3]};
    const auto rows = view_if_given(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC);
    const auto columns = view_if_given(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC);
    const auto terms = view_if_given(operation, CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC);
    fill(c, [&](const Sizes& at) {
      const auto counts = [&](const std::optional<View>& lengths, int64_t position) {
        return !lengths || static_cast<double>(position) < lengths->tensor.values.get(at[0]);
      };
      double sum = 0;
      if (!counts(rows, at[2]) || !counts(columns, at[3])) return sum;
      Sizes in_a = at;
      Sizes in_b = at;
      for (int64_t i = 0; i < a_space[3] && counts(terms, i); ++i) {
        in_a[3] = in_b[2] = i;
        sum += a.get(in_a, a_space) * b.get(in_b, b_space);
      }
      return sum;
    });
  }

  const DescriptorRecord& pack_;
  std::map<const DescriptorRecord*, std::vector<double>> temporaries_;
};

}  // namespace

void run_fused(const DescriptorRecord& graph, const DescriptorRecord& pack) {
  Interpreter interpreter(pack);
  for (size_t i = 0; i < graph[CUDNN_ATTR_OPERATIONGRAPH_OPS].size(); ++i)
    interpreter.run(graph.part(CUDNN_ATTR_OPERATIONGRAPH_OPS, i));
}

}  // namespace ulpgate::test
