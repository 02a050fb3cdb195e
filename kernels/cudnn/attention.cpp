// Fused attention. cuDNN is given the op as a graph of products, elementwise steps and reductions,
// and its engines recognise that graph by its form. So the steps are in the order and the types
// that NVIDIA's own frontend uses, even where a shorter way would mean the same.
#include "cuda/attention/heads.h"
#include "cuda/kernels.h"
#include "cudnn/graph.h"

namespace ulpgate::kernels::cudnn {
namespace {

using Value = Graph::Value;
using Arrays = std::map<std::string, Array>;

const std::string key_lengths = "nonpad_kv_seqlen";
const std::string query_lengths = "query_lengths";

void require(bool met, const std::string& need) {
  if (!met) throw sdk::Unsupported("cuDNN's fused attention needs " + need);
}

// As [batch, heads, sequence, size], and the lengths as [batch, 1, 1, 1].
Arrays arrays_of(const Call& call) {
  Arrays arrays;
  for (const sdk::TensorView& tensor : call.tensors())
    arrays[tensor.name()] = cuda::by_head(call, tensor);
  if (call.has_input(key_lengths)) {
    Array& lengths = arrays.at(key_lengths);
    lengths.layout = Layout::dense({lengths.layout.count(), 1, 1, 1});
    arrays[query_lengths] = {{nullptr, Type::i32}, lengths.layout};
  }
  return arrays;
}

// The limits that NVIDIA's frontend checks, since the library's engines may not.
void require_support(const Call& call, const Arrays& arrays) {
  require(cudnnGetVersion() >= 91002, "version 9.10.2 or later");
  require(cuda::is_narrow(arrays.at("y").data.type), "f16 or bf16");
  for (const char* name : {"q", "k", "v", "y"}) {
    const Layout& layout = arrays.at(name).layout;
    require(layout.count() > 0, "tensors that are not empty");
    require(layout.shape[3] % 8 == 0, "head sizes that are multiples of 8");
    require(layout.strides[3] == 1 &&
                std::ranges::all_of(layout.slice(0, 3).strides,
                                    [](int64_t stride) { return stride > 0 && stride % 8 == 0; }),
            "rows without gaps, at multiples of 16 bytes");
  }
  for (const sdk::TensorView& tensor : call.tensors()) {
    const std::string name = tensor.name();
    if (name == "mask" || name == "lse" || name == key_lengths)
      require(tensor.dense(), "a dense " + name);
  }
  const int64_t queries = arrays.at("q").layout.shape[2];
  const int64_t keys = arrays.at("k").layout.shape[2];
  const cuda::KeyWindow window(call);
  if (call.has_input("mask")) {
    require(arrays.at("mask").layout.slice(2, 4).shape == Sizes{queries, keys},
            "a mask with every query and key");
    require(!window.from_last_key || !window.is_bounded(), "no mask under bottom_right");
  }
  if (window.left || (window.right && window.from_last_key))
    require(queries <= keys || call.has_input(key_lengths),
            "at least as many keys as queries for this window");
}

class AttentionGraph {
 public:
  AttentionGraph(const Call& call, Arrays arrays) : arrays_(std::move(arrays)) {
    Layout& k = arrays_.at("k").layout;
    k = k.transposed();
    if (call.has_input(key_lengths)) lengths_ = {stored(query_lengths), stored(key_lengths)};
    Value scores = scaled_scores(call);
    if (call.has_input("mask")) scores = graph.apply(CUDNN_POINTWISE_ADD, {scores, stored("mask")});
    if (lengths_) scores = within_lengths(scores, *lengths_);
    scores = within_window(scores, cuda::KeyWindow(call));
    graph.matmul(softmax(scores), stored("v"), stored("y"),
                 overrides(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC));
  }

  Graph graph;

 private:
  struct Lengths {
    Value queries;
    Value keys;
  };

  Value stored(const std::string& name) { return graph.stored(name, arrays_.at(name)); }

  Graph::Overrides overrides(Descriptor::Key of_keys) const {
    if (!lengths_) return {};
    return {{CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, lengths_->queries},
            {of_keys, lengths_->keys}};
  }

  Value scaled_scores(const Call& call) {
    const Value q = stored("q");
    const Value k = stored("k");
    const auto attribute = [&](const char* name) {
      return graph.constant(static_cast<float>(call.attributes().real(name)));
    };
    Value scores =
        graph.matmul(q, k, graph.temporary({q.shape[0], q.shape[1], q.shape[2], k.shape[3]}),
                     overrides(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC));
    scores = graph.apply(CUDNN_POINTWISE_MUL, {scores, attribute("scale")});
    if (call.attributes().real("softcap") <= 0) return scores;
    const Value cap = attribute("softcap");
    scores = graph.apply(CUDNN_POINTWISE_DIV, {scores, cap});
    scores = graph.apply(CUDNN_POINTWISE_TANH_FWD, {scores});
    return graph.apply(CUDNN_POINTWISE_MUL, {scores, cap});
  }

  Value hidden_unless(const Value& seen, const Value& scores) {
    return graph.apply(CUDNN_POINTWISE_BINARY_SELECT, {scores, graph.constant(-INFINITY), seen});
  }

  Value within_lengths(const Value& scores, const Lengths& lengths) {
    const Value query =
        graph.apply(CUDNN_POINTWISE_CMP_LT, {graph.index(scores, 2), lengths.queries});
    const Value key = graph.apply(CUDNN_POINTWISE_CMP_LT, {graph.index(scores, 3), lengths.keys});
    return hidden_unless(graph.apply(CUDNN_POINTWISE_LOGICAL_AND, {query, key}), scores);
  }

  // With shift = keys - queries at the bottom right, and 0 at the top left, a key is seen if
  //   query + shift + right >= key    and    key + (left + 1) - shift > query.
  Value within_window(Value scores, const cuda::KeyWindow& window) {
    const auto queries = static_cast<int32_t>(scores.shape[2]);
    const auto keys = static_cast<int32_t>(scores.shape[3]);
    // A wider window hides nothing more, and might not fit 32 bits.
    const auto reach = [&](int64_t size) {
      return static_cast<int32_t>(std::min<int64_t>(size, queries + keys));
    };
    const auto plus = [&](const Value& a, const Value& b) {
      return graph.apply(CUDNN_POINTWISE_ADD, {a, b});
    };
    const auto minus = [&](const Value& a, const Value& b) {
      return graph.apply(CUDNN_POINTWISE_SUB, {a, b});
    };
    if (window.right) {
      Value query = graph.index(scores, 2);
      if (window.from_last_key) {
        const Lengths lengths =
            lengths_ ? *lengths_ : Lengths{graph.constant(queries), graph.constant(keys)};
        query = minus(plus(query, lengths.keys), lengths.queries);
      }
      if (*window.right > 0) query = plus(query, graph.constant(reach(*window.right)));
      scores = hidden_unless(graph.apply(CUDNN_POINTWISE_CMP_GE, {query, graph.index(scores, 3)}),
                             scores);
    }
    if (window.left) {
      const int32_t width = reach(*window.left) + 1;
      Value key = graph.index(scores, 3);
      if (window.from_last_key && lengths_) {
        key = plus(minus(plus(key, graph.constant(width)), lengths_->keys), lengths_->queries);
      } else {
        const int32_t shift = window.from_last_key ? keys - queries : 0;
        key = graph.apply(CUDNN_POINTWISE_ADD,
                          {key, graph.constant(static_cast<float>(width - shift))},
                          graph.temporary(key.shape));
      }
      scores =
          hidden_unless(graph.apply(CUDNN_POINTWISE_CMP_GT, {key, graph.index(scores, 2)}), scores);
    }
    return scores;
  }

  // The probabilities have the inputs' type, as the second product needs.
  Value softmax(const Value& scores) {
    const Value largest = graph.reduce_rows(CUDNN_REDUCE_TENSOR_MAX, scores);
    const Value powers =
        graph.apply(CUDNN_POINTWISE_EXP, {graph.apply(CUDNN_POINTWISE_SUB, {scores, largest})});
    const Value total = graph.reduce_rows(CUDNN_REDUCE_TENSOR_ADD, powers);
    graph.apply(CUDNN_POINTWISE_ADD, {largest, graph.apply(CUDNN_POINTWISE_LOG, {total})},
                arrays_.contains("lse") ? stored("lse") : graph.temporary(total.shape));
    return graph.apply(CUDNN_POINTWISE_DIV, {powers, total},
                       graph.temporary(scores.shape, data_type(arrays_.at("v").data.type)));
  }

  Arrays arrays_;
  std::optional<Lengths> lengths_;
};

}  // namespace

sdk::Kernel plan_attention(const Call& call) {
  const Math math = cuda::math_of(call);
  const Arrays planned = arrays_of(call);
  require_support(call, planned);
  const Graph graph = AttentionGraph(call, planned).graph;
  const auto allowed = [&](const Notes& notes) {
    return arithmetic_of(notes, planned.at("y").data.type, math);
  };
  const Plan plan(graph.operations(), allowed, call.deterministic());
  plan.declare(call);
  call.report("implementation", "fused:" + plan.engine());
  return [graph, plan](const Call& now) {
    Arrays arrays = arrays_of(now);
    if (now.has_input(key_lengths)) {
      const Sizes q = arrays.at("q").layout.shape;
      arrays.at(query_lengths) = cuda::repeated(now, static_cast<int32_t>(q[2]), q[0]);
    }
    plan.execute(now, graph.addresses(arrays));
  };
}

}  // namespace ulpgate::kernels::cudnn
