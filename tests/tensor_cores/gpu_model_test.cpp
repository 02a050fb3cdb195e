// The gpu-model back end, and --gpu.
#include <ulpgate/matrix_unit_sum.hpp>

#include "common/catch.h"
#include "common/project.h"
#include "gpu_model/multiply.h"
#include "tensor/fill.h"

namespace ulpgate::test {
namespace {

const std::string tight =
    R"({"name": "tight", "op": "matmul", "tolerance": {"rtol": 3.5e-5, "atol": 0},
    "inputs": {"a": {"shape": [4, 4096], "dtype": "f16", "fill": {"uniform": [0, 1]}},
               "b": {"shape": [4096, 4], "dtype": "f16", "fill": {"uniform": [0, 1]}}}})";

const Result& on(const Ran& ran, const std::string& platform) {
  return *std::ranges::find(ran.results, platform, &Result::platform);
}

TEST_CASE("the vectorised product has the bits of one sum at a time") {
  constexpr int64_t lines = 35;
  constexpr int64_t depth = 77;
  for (const std::string& gpu : sdk::gpu_names()) {
    for (const DType type : {DType::f32, DType::f16, DType::f8e5m2}) {
      const sdk::MatrixUnit* unit = sdk::find_matrix_unit(gpu, type);
      if (unit == nullptr) continue;
      const Tensor x(type, {lines, depth});
      fill_tensor(x, {Fill::Kind::normal, 0, 0.01}, 1, gpu);
      const std::vector<double> wide = x.load(0, x.count());
      const std::vector<float> values(wide.begin(), wide.end());
      const auto line = [&](int64_t i) { return std::span(values).subspan(i * depth, depth); };
      const auto read = [&](int64_t i, std::span<float> out, std::span<float>) {
        std::ranges::copy(line(i), out.begin());
      };
      int64_t same = 0;
      kernels::gpu_model::multiply({*unit}, {lines, type, read}, {3, type, read}, depth,
                                   [&](int64_t row, int64_t column, float sum) {
                                     same += sum == dot_on(*unit, type, line(row), line(column));
                                   });
      CHECK(same == 3 * lines);
    }
  }
}

TEST_CASE("every op passes on every GPU, with its gradient") {
  const Project project(R"(
    {"name": "matmul", "op": "matmul_grad", "dtypes": ["f32", "f16"], "attrs": {"transpose_a": true},
     "inputs": {"a": {"shape": [3, 70, 5]}, "b": {"shape": [70, 40]}, "bias": {"shape": [40]}, "dy": {"shape": [3, 5, 40]}}},
    {"name": "conv", "op": "conv_grad", "dtypes": ["f32", "f16"],
     "attrs": {"group": 2, "strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]},
     "inputs": {"x": {"shape": [2, 6, 7, 8]}, "w": {"shape": [4, 3, 3, 2]}, "bias": {"shape": [4]}, "dy": {"shape": [2, 4, 4, 7]}}},
    {"name": "transposed", "op": "conv_transpose", "dtypes": ["bf16"], "attrs": {"strides": [2]},
     "inputs": {"x": {"shape": [2, 6, 7]}, "w": {"shape": [6, 5, 3]}, "bias": {"shape": [5]}}},
    {"name": "attention", "op": "attention", "dtypes": ["f32", "f16"], "attrs": {"is_causal": true},
     "inputs": {"q": {"shape": [1, 4, 9, 16]}, "k": {"shape": [1, 2, 21, 16]}, "v": {"shape": [1, 2, 21, 8]}}},
    {"name": "attention-grad", "op": "attention_grad", "dtypes": ["f32", "bf16"],
     "inputs": {"q": {"shape": [1, 2, 5, 8]}, "k": {"shape": [1, 1, 7, 8]}, "v": {"shape": [1, 1, 7, 8]}, "dy": {"shape": [1, 2, 5, 8]}}},
    {"name": "groups", "op": "matmul", "inputs": {
       "a": {"shape": [5, 256], "dtype": "f8e4m3", "scale": "sa", "block": [1, 128]}, "sa": {"shape": [5, 2]},
       "b": {"shape": [256, 6], "dtype": "f8e5m2", "scale": "sb"}, "sb": {"shape": []}}})");
  const Ran ran = project.run("ulpgate run --gpu v100,a100,h100,mi200,mi300");
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK(ran.count(Verdict::pass) == 3 + 9 + 10 + 5 + 10);
  CHECK_THAT(project.shell("ulpgate run --gpu v100 --verbose").output,
             says("v100 has no matrix unit for bf16"));
  CHECK(project.run("ulpgate run --gpu h100 --filter groups").of("groups").record.arithmetic ==
        Arithmetic{.tensor_cores = {"h100"}, .promote_every = 128});
}

TEST_CASE("a run shows which GPUs give other bits, and which break a tolerance") {
  const Project project(tight);
  const Ran ran = project.run("ulpgate run --gpu a100,ada,h100,mi300");
  CHECK(ran.status == 1);
  CHECK(ran.count(Verdict::pass) == 2);
  CHECK_THAT(ran.output, says("gpu-model-a100, gpu-model-ada (identical bits)") &&
                             says("gpu-model-h100: different, better on 1") && says("emulated") &&
                             says("cause  the declared tensor cores (a100)"));
  CHECK(project.shell(on(ran, "gpu-model-a100").repro).status == 1);
  project.shell("ulpgate run --gpu a100 --json failed.json");
  CHECK(project.shell("ulpgate repro failed.json").status == 1);
  CHECK(project.shell("ulpgate repro failed.json --gpu mi300").status == 0);
}

TEST_CASE("a hunt names the GPU as the cause") {
  const Ran ran = Project(tight).run("ulpgate hunt --gpu a100 --seeds 2");
  CHECK(ran.of("tight").depends_on == Words{"gpu"});
  CHECK_THAT(ran.output, says("it fails with a100, and passes with h100, b200, mi200, mi300"));
}

TEST_CASE("other back ends run once beside the GPUs, and take no --gpu alone") {
  const Project project(matmul_case("m"));
  project.write("ulpgate.json", R"({"format": 1, "defaults": {"backend": "faulty"}})");
  CHECK(project.run("ulpgate run --gpu a100").of("m").platform == "gpu-model-a100");
  CHECK(project.run("ulpgate run --backend faulty --backend gpu-model --gpu a100,h100")
            .count(Verdict::pass) == 3);
  const Ran alone = project.shell("ulpgate run --backend faulty --gpu a100");
  CHECK(alone.status == 3);
  CHECK_THAT(alone.output, says("--gpu is for --backend gpu-model"));
  CHECK(project.shell("ulpgate run --gpu a10").status == 2);
}

TEST_CASE("the model's results stay out of a real GPU's baselines") {
  const Project project(matmul_case("m"));
  CHECK_THAT(project.shell("ulpgate baseline update --gpu h100 --platform cublas-sm90").output,
             says("it was emulated"));
  CHECK_FALSE(project.has("baselines/cublas-sm90/main.json"));
  CHECK(project.shell("ulpgate baseline update --gpu h100").status == 0);
  CHECK(project.run("ulpgate run --gpu h100").change("m") == "same");
}

TEST_CASE("a baseline that declared a truncating block has not regressed under tensor cores") {
  const auto verdict_after = [](const std::string& arithmetic) {
    const Project project(matmul_case("m", R"("dtypes": ["f16"], "arithmetic": )" + arithmetic));
    project.shell("ULPGATE_GPU_MODEL_DECLARES=nothing ulpgate baseline update --gpu a100");
    return project.run("ulpgate run --gpu a100").verdict("m");
  };
  CHECK(verdict_after(R"({"truncating_block": 8})") == "pass");
  CHECK(verdict_after("{}") == "regressed");
}

TEST_CASE("MI200 may keep a probability that is rounded up to a normal number") {
  // The last two terms cancel, and the exact probabilities of both are subnormal.
  const Project project(R"({"name": "brink", "op": "attention", "dtypes": ["f16"],
      "attrs": {"scale": 9.704161}, "inputs": {"q": {"shape": [1, 1], "values": [1]},
      "k": {"shape": [3, 1], "values": [0, -1, -1.0625]},
      "v": {"shape": [3, 1], "values": [0, 100, -183.4]}}})");
  const Ran ran = project.run("ulpgate run --gpu mi200");
  CHECK(ran.status == 0);
  CHECK(ran.of("brink").record.error->max_absolute > 5e-3);
}

TEST_CASE("a formula follows what a unit loses in every product alike") {
  const Project project(R"j({"name": "f", "op": "matmul", "formula": "y = a @ b", "inputs": {
      "a": {"shape": [8, 64], "fill": {"constant": 1.00097}},
      "b": {"shape": [64, 8], "fill": {"uniform": [0, 1]}}}})j");
  CHECK(project.run("ulpgate run --gpu h100").verdict("f") == "pass");
}

TEST_CASE("a formula's products run on the declared unit") {
  const Project project(R"j({"name": "f", "op": "matmul", "formula": "y = a @ b", "inputs": {
      "a": {"shape": [8, 512], "fill": {"uniform": [0, 1]}},
      "b": {"shape": [512, 8], "fill": {"uniform": [0, 1]}}}})j");
  CHECK(project.run("ulpgate run --gpu h100").verdict("f") == "pass");
  CHECK_THAT(project.run("ULPGATE_GPU_MODEL_DECLARES=nothing ulpgate run --gpu h100").message("f"),
             says("\"tensor_core\""));
}

}  // namespace
}  // namespace ulpgate::test
