// Each GPU's model as a correct kernel, and faulty kernels that declare that GPU.
#include <ulpgate/matrix_units.hpp>

#include "boards.h"
#include "cases/generate.h"
#include "problem/case_rng.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

const Words ops = {"matmul",         "matmul_grad",         "conv",      "conv_grad",
                   "conv_transpose", "conv_transpose_grad", "attention", "attention_grad"};
const Words faults_of_sums = {"tf32_inputs",       "bf16_inputs",  "f16_output",
                              "truncated_output",  "f16_split_k",  "f16_accumulator",
                              "bf16_partial_sums", "dropped_tail", "repeated_term",
                              "one_wrong_value",   "short_index",  "bf16_scale"};

std::vector<DType> types_of(const std::string& gpu, const std::vector<DType>& wanted) {
  std::vector<DType> types;
  for (const DType type : wanted) {
    if (sdk::find_matrix_unit(gpu, type) != nullptr) types.push_back(type);
  }
  return types;
}

// The second half of each column takes back what the first has added.
Tensor cancelling(DType dtype, const Shape& shape, uint64_t seed) {
  const Tensor positive(DType::f32, shape);
  fill_tensor(positive, {Fill::Kind::uniform, 0, 1}, seed, "b");
  std::vector<double> values = positive.load(0, positive.count());
  for (size_t i = values.size() / 2; i < values.size(); ++i) values[i] = -values[i];
  return Tensor::of(dtype, shape, values);
}

Contest long_sum(const std::string& gpu, const std::string& data, int64_t seed) {
  CaseRng rng(hash(gpu + data, seed), CaseRng::Empty::never);
  const DType type =
      rng.pick(types_of(gpu, {DType::f32, DType::f16, DType::bf16, DType::f8e4m3, DType::f8e5m2}));
  const int64_t depth = rng.pick<int64_t>({32, 100, 256, 1000, 2048, 4096, 8192, 16384});
  Contest contest = {Case(), data + " sums"};
  Case& source = contest.source;
  source.name = fmt::format("{}/{}/{}", data, gpu, seed);
  source.op = "matmul";
  source.dtypes = {type == DType::f32 || rng.one_in(2) ? DType::f32
                   : is_plain_float(type)              ? type
                                                       : DType::bf16};
  source.settings.seeds = std::vector{seed};
  source.inputs["a"].shape = {rng.between(2, 5), depth};
  source.inputs["b"].shape = {depth, rng.between(2, 6)};
  const bool scaled = !is_plain_float(type) && rng.one_in(2);
  for (const std::string name : {"a", "b"}) {
    TensorSpec& factor = source.inputs.at(name);
    factor.dtype = type;
    factor.fill = data == "normal" ? Fill() : Fill{Fill::Kind::uniform, 0, 1};
    if (scaled) source.inputs[factor.quantisation.scale = name + "_scale"].shape = Shape();
  }
  if (TensorSpec& b = source.inputs.at("b"); data == "cancelling")
    b.data = cancelling(type, *b.shape, seed);
  const int64_t promotion = !is_plain_float(type) && rng.one_in(2) ? 128 : 0;
  contest.correct = {
      {.backend = "faulty", .arithmetic = {.tensor_cores = {gpu}, .promote_every = promotion}}};
  return contest;
}

Contest generated(const std::string& gpu, int64_t seed) {
  CaseRng rng(hash(gpu, seed), CaseRng::Empty::never);
  const Variety variety = {.dtypes = types_of(gpu, {DType::f32, DType::f16, DType::bf16}),
                           .hard_fills = true,
                           .special_values = true,
                           .later_forms = true};
  const std::string op = rng.pick(ops);
  Contest contest = {generated_case(*find_op(op), rng.between(1, INT32_MAX), variety),
                     op.substr(0, op.find('_'))};
  Arithmetic declared = {.tensor_cores = {gpu}};
  // A unit takes its operands in 16 bits.
  if (const DType type = contest.source.dtypes.front();
      op == "attention_grad" && size_of(type) == 2)
    declared.may_round["dscores"] = name_of(type);
  contest.correct = {{.backend = "faulty", .arithmetic = declared}};
  return contest;
}

// From a contest that has its plain kernel. A kernel that declares a unit need not use it.
Contest with_entries(Contest contest, const Words& faults) {
  const Arithmetic declared = contest.correct.front().arithmetic;
  contest.details = describe(declared) + " " +
                    canonical_key(problem_of(instances_on(contest.source, {}).front()));
  contest.correct.push_back({gpu_model_backend, "", "", declared});
  if (declared.promote_every == 0)
    contest.correct.push_back({gpu_model_backend, "split", "", declared});
  for (const char* method : {"sequential", "flash", "onnx"})
    contest.correct.push_back({"faulty", method, "", declared});
  for (const std::string& fault : faults) contest.faulty.push_back({"faulty", "", fault, declared});
  return contest;
}

std::vector<Contest> draw(int64_t seed, const Targets& /*targets*/) {
  const Words kinds = {"normal", "one-signed", "cancelling"};
  std::vector<Contest> contests;
  const Words gpus = sdk::gpu_names();
  for (const int64_t turn : {2 * seed, 2 * seed + 1}) {
    const std::string& gpu = gpus[turn % gpus.size()];
    contests.push_back(with_entries(generated(gpu, seed), faults_in_values()));
    const std::string& data = kinds[turn % kinds.size()];
    contests.push_back(with_entries(long_sum(gpu, data, seed), faults_of_sums));
  }
  return contests;
}

}  // namespace

Board gpu_board() {
  return {.name = "gpus",
          .backends = {"faulty", gpu_model_backend},
          .draw = draw,
          .gpus = sdk::gpu_names()};
}

}  // namespace ulpgate
