// A user's CMake project of CUDA files, and what its build says when they are wrong.
#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

const std::string lists = R"(cmake_minimum_required(VERSION 3.22)
  project(mine LANGUAGES CXX)
  find_package(ulpgate REQUIRED)
)";

const std::string configure =
    "cmake -B build -G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=";

TEST_CASE("a CUDA_HOST plugin follows its headers, and errors name the user's own lines") {
  const Project project(R"({"name": "relu", "op": "relu", "inputs": {"x": {"shape": [40]}}})");
  project.write("CMakeLists.txt", lists + R"(
    ulpgate_add_plugin(mine CUDA_HOST "my kernels/relu.cu")
    target_include_directories(mine PRIVATE headers)
    target_compile_definitions(mine PRIVATE FLOOR=0.f))");
  project.write("my kernels/relu.cu", R"(#include "launch.cuh"
    #include <ulpgate/cuda.hpp>
    using namespace ulpgate::sdk;
    ULPGATE_PLUGIN("mine", backend) {
      gpu::use_device(backend);
      backend.kernel("relu", {Type::f32}, [](const Call& call) {
        relu(call.input("x").data<float>(), call.output().data<float>());
      });
    })");
  project.write("headers/launch.cuh", R"(
    inline __device__ void unused() { asm("exit;"); }
    __global__ void k(const float* x, float* y) { y[threadIdx.x] = max(x[threadIdx.x], FLOOR); }
    inline void relu(const float* x, float* y) { k<<<1, 40>>>(x, y); })");
  const Ran ran =
      project.run(configure + " && make -C build && ulpgate run --backend build/mine.so");
  INFO(ran.output);
  REQUIRE(ran.count(Verdict::pass) == 1);

  const auto errors_of = [&](const std::string& header) {
    project.write("headers/launch.cuh", header);
    const Ran built = project.shell("make -C build");
    CHECK(built.status != 0);
    return built.output;
  };
  CHECK_THAT(errors_of("\nvoid f() { k<<<1, 1>>(0); }"),
             says("launch.cuh:2:13: error: this '<<<' has no '>>>(arguments)'"));
  CHECK_THAT(errors_of("#include <thrust/sort.h>"),
             says("launch.cuh:1") && says("cuda-host does not support Thrust"));

  // The rest compiles sooner without the plugin.
  project.write("my kernels/relu.cu", "#include \"launch.cuh\"");
  const std::string typos = errors_of(R"(__global__ void k(int) {
      __shared__ float a[2],
                       b[typo_a];
    }
    void f() {
      typo_b
          <<<1,
             typo_c>>>(
          0);
      k<<<1, 1>>>(1); typo_d;
    })");
  CHECK_THAT(typos, says("launch.cuh:3:26: error") && says("launch.cuh:6:7: error") &&
                        says("launch.cuh:8:14: error") && says("launch.cuh:10:23: error"));
  CHECK_THAT(errors_of(R"(__global__ void k(int* lane) {
      asm volatile("mov.u32 %0, %%laneid;" : "=r"(*lane));
    })"),
             says("launch.cuh:2:") && says("cuda-host cannot run inline PTX"));
}

}  // namespace
}  // namespace ulpgate::test
