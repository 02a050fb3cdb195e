// The GPU back ends on a machine whose GPUs, if it has any, are hidden; opening one; the bundle.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string without_gpu = "CUDA_VISIBLE_DEVICES= ";
const std::string opener = test_plugin("runtime_stand_in");
const std::string make_bundle =
    fmt::format("ULPGATE_BUILD={} {} --no-build ", shell_word(build_folder().string()),
                shell_word((source_folder() / "scripts/gpu-bundle").string()));

TEST_CASE("without a GPU, a default run says why it leaves one out, and asking for it exits 3") {
  const Project project(matmul_case("one"));
  const Ran ran = project.shell(without_gpu + "ulpgate run | grep '^left out  cu'");
  CHECK(std::ranges::count(ran.output, '\n') == 1);
  CHECK_THAT(ran.output, says("no NVIDIA driver") || says("no usable GPU"));
  CHECK(project.shell(without_gpu + "ulpgate run").status == 0);
  CHECK(project.shell(without_gpu + "ulpgate run --backend cuda").status == 3);
}

TEST_CASE(
    "a GPU that is taken, or that the kernels were not built for, is status 3 with the reason") {
  const Project project(matmul_case("one"));
  const auto refusal = [&](const std::string& pretence) {
    const Ran ran = project.shell(pretence + " ulpgate run --backend " + opener);
    CHECK(ran.status == 3);
    CHECK_THAT(ran.output, !says("FAIL"));
    return ran.output;
  };
  CHECK_THAT(refusal("STAND_IN_cudaGetDeviceCount=35"),
             says("no usable GPU") && says("driver for CUDA 12.4"));
  CHECK_THAT(refusal("STAND_IN_cudaSetDevice=46"), says("cannot open GPU 0") && says("busy"));
  CHECK_THAT(refusal("STAND_IN_cudaStreamCreate=2"), says("cannot open GPU 0: out of memory"));
  CHECK_THAT(refusal("STAND_IN_SM=70 STAND_IN_cudaFuncGetAttributes=209"),
             says("no kernel image") && says("build them for sm_70"));
}

TEST_CASE("the fingerprint of a GPU has what changes its results") {
  const Ran ran = Project().shell(
      "STAND_IN_SM=75 NVIDIA_TF32_OVERRIDE=0 CUBLAS_EMULATE_SINGLE_PRECISION=1 "
      "CUBLAS_EMULATION_STRATEGY= ulpgate platform --backend " +
      opener + " | tr -s ' '");
  CHECK_THAT(ran.output, says("opener-sm75") && says("multiprocessors 40") &&
                             says("NVIDIA_TF32_OVERRIDE 0") &&
                             says("CUBLAS_EMULATE_SINGLE_PRECISION 1") && !says("STRATEGY"));
}

TEST_CASE("the bundle is small, runs from anywhere, and writes results to accept") {
  const Project project;
  const Ran made = project.shell(make_bundle + "made && mv made moved");
  INFO(made.output);
  REQUIRE(made.status == 0);
  CHECK(std::stoi(project.shell("du -sm moved").output) < 40);
  CHECK(project.shell("find moved -name '*dnnl*' -o -name 'onednn.so' -o -name 'libcu*'")
            .output.empty());
  const Ran linked =
      project.shell("ldd moved/bin/ulpgate $(find moved/lib -type f) | grep -F '=>'");
  CHECK_THAT(linked.output, says("/moved/bin/../lib/libfmt"));
  CHECK_THAT(linked.output, !says(source_folder().string()) && !says("not found"));

  CHECK(project.shell(without_gpu + "moved/run-gpu-cases").status == 3);
  const Ran compared = project.shell(without_gpu + "moved/bin/ulpgate-tensor-cores");
  CHECK(compared.status == 3);
  CHECK_THAT(compared.output, says("GPU 0 was not compared with the model"));

  const Ran ran = project.shell(
      "PATH=/usr/bin:/bin CUDA_HOME=none moved/run-gpu-cases --backend cuda-host --filter "
      "tails/gelu");
  CHECK_THAT(ran.output, says("20 pass"));
  CHECK(project.shell("ulpgate baseline accept results/gpu.json --baselines kept").status == 0);
  CHECK(project.shell("grep tails/gelu kept/cuda-host-*/edges.json").status == 0);
}

TEST_CASE("the bundle does not replace a folder of the user's") {
  const Project project(matmul_case("mine"));
  CHECK(project.shell(make_bundle + ".").status == 2);
  CHECK(project.has("cases/main.json"));
}

}  // namespace
}  // namespace ulpgate::test
