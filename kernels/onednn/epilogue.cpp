#include "onednn/epilogue.h"

namespace ulpgate::kernels::onednn {

std::pair<algorithm, float> activation(const std::string& op, const sdk::Attributes& attributes) {
  static const std::map<std::string, algorithm> algorithms = {
      {"exp", algorithm::eltwise_exp},          {"log", algorithm::eltwise_log},
      {"relu", algorithm::eltwise_relu},        {"tanh", algorithm::eltwise_tanh},
      {"sigmoid", algorithm::eltwise_logistic}, {"gelu", algorithm::eltwise_gelu_erf}};
  if (op == "silu") return {algorithm::eltwise_swish, 1};
  if (attributes.text_or("approximate", "") == "tanh") return {algorithm::eltwise_gelu_tanh, 0};
  if (!algorithms.contains(op)) throw Unsupported("no post-op for " + op);
  return {algorithms.at(op), 0};
}

dnnl::primitive_attr fuse_epilogue(const Call& call, Program& program, const Value& output,
                                   Program::Arguments& reads, const LikeOutput& like_output) {
  dnnl::post_ops steps;
  for (const sdk::Step& step : call.epilogue()) {
    if (step.input.empty()) {
      const auto [kind, alpha] = activation(step.op, step.attributes);
      append_eltwise(steps, kind, alpha);
    } else if (step.op != "add" && step.op != "mul") {
      throw Unsupported("no post-op for " + step.op);
    } else if (step.input == call.output().alias()) {
      if (step.op != "add") throw Unsupported("no post-op that multiplies in place");
      steps.append_sum();
      reads.emplace(DNNL_ARG_DST, output);
    } else {
      Value operand = program.input(call, step.input).with_rank(output.layout.rank());
      if (like_output) operand.layout = like_output(call.input(step.input));
      reads.emplace(DNNL_ARG_ATTR_MULTIPLE_POST_OP(steps.len()) | DNNL_ARG_SRC_1, operand);
      steps.append_binary(step.op == "add" ? algorithm::binary_add : algorithm::binary_mul,
                          operand.desc());
    }
  }
  return attributes_with(steps);
}

}  // namespace ulpgate::kernels::onednn
