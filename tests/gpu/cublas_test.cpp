// The cublas plugin over a stand-in for the library's GPU side.
#include <fmt/format.h>

#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

const std::string run = "ulpgate run --backend " + test_plugin("cublas_stand_in");

TEST_CASE("cuBLAS and cuBLASLt get arguments that give the right answer") {
  const Project project;
  add_in_all_types(project, small_cases);
  for (const std::string library : {"cublas", "cublaslt"}) {
    const Ran ran =
        project.run(fmt::format("ULPGATE_CUBLAS_LIBRARY={} {} --filter 'matmul/*'", library, run));
    check_passes(ran);
    CHECK(ran.results.size() == 32);
    const std::string chosen = ran.of("matmul/tiles:f32:seed=1").record.implementation;
    CHECK(chosen.substr(0, chosen.find(':')) == library);
  }
}

TEST_CASE("cuBLAS gets 16-bit, int8 and scaled fp8 products that give the right answer") {
  const Project project;
  for (const std::string library : {"cublas", "cublaslt"}) {
    const std::string with = fmt::format("ULPGATE_CUBLAS_LIBRARY={} ", library);
    const Ran ran = project.run(with + run + " " +
                                shell_word((source_folder() / "cases/quantized.json").string()));
    CHECK(ran.status == 0);
    for (const char* id :
         {"w8a8/per-token:bf16:batch=16:seed=1", "w8a8/exact-sums", "fp8/per-tensor:f32:seed=1",
          "fp8/per-tensor:bf16:seed=1", "mixed/f32-logits:bf16:seed=1"})
      CHECK(ran.verdict(id) == "pass");
    CHECK_THAT(ran.of("fp8/per-tensor:f32:seed=1").record.implementation, says("cublaslt"));
    const Ran hunted =
        project.shell(with + "ulpgate hunt --op matmul --dtype i8,f8e4m3 --seeds 600 --backend " +
                      test_plugin("cublas_stand_in"));
    INFO(hunted.output);
    CHECK(hunted.status == 0);
  }
}

TEST_CASE("each math mode of cuBLAS declares its arithmetic") {
  const Project project(join(
      {matmul_case("standard"), matmul_case("half", R"("dtypes": "f16")"),
       matmul_case("pedantic", R"("dtypes": "f16", "options": {"cublas": {"math": "pedantic"}})"),
       matmul_case("tf32", R"("options": {"cublas": {"math": "tf32"}})"),
       matmul_case("lt", R"("options": {"cublas": {"math": "tf32", "library": "cublaslt"}})"),
       matmul_case("wide", R"("dtypes": "f64", "options": {"cublas": {"math": "tf32"}})")},
      ","));
  const Ran ran = project.run(run);
  check_passes(ran, {"TF32 is for f32"});
  CHECK(ran.verdict("wide") == "skip");
  CHECK(ran.of("standard").record.arithmetic == Arithmetic{});
  CHECK(ran.of("pedantic").record.arithmetic == Arithmetic{});
  CHECK(ran.of("half").record.arithmetic == Arithmetic{.truncating_block = 8});
  for (const char* name : {"tf32", "lt"}) {
    CHECK(ran.of(name).record.arithmetic == Arithmetic{.inputs = "tf32", .truncating_block = 4});
    CHECK(ran.of(name).record.error->max_absolute > 1e-3);
  }
}

}  // namespace
}  // namespace ulpgate::test
