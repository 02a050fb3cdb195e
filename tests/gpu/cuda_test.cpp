// The GPU back ends on a machine whose GPUs, if it has any, are hidden; and the bundle.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string without_gpu = "CUDA_VISIBLE_DEVICES= ";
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

  // Runs the program, and finds what it is told to.
  project.write("tools/compute-sanitizer", R"(#!/bin/bash
    [[ $2 != "$FINDS" ]] || echo "========= Invalid __global__ write of size 4 bytes"
    while [[ $1 == --* ]]; do shift 2; done
    exec "$@")");
  const std::string emulated =
      "PATH=$PWD/tools:$PATH moved/run-gpu-cases --backend cuda-host --filter tails/gelu";
  const Ran clean = project.shell("chmod +x tools/* && " + emulated);
  CHECK(clean.status == 0);
  CHECK_THAT(clean.output, says("racecheck: clean"));
  CHECK_THAT(project.read("results/racecheck.log"), says("20 pass"));
  const Ran dirty = project.shell("FINDS=memcheck " + emulated);
  CHECK(dirty.status == 1);
  CHECK_THAT(dirty.output, says("memcheck: FAILED"));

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
