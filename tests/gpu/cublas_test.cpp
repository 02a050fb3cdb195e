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
  const auto product = [](const std::string& name, const std::string& a, const std::string& b,
                          const std::string& y, const std::string& more = "") {
    return fmt::format(
        R"({{"name": "{}", "op": "matmul", "attrs": {{"transpose_b": true}}, "outputs": {{"y": {{"dtype": {}}}}},
        "inputs": {{"a": {{"shape": [2, 5, 32], "dtype": {}}}, "b": {{"shape": [16, 32], "dtype": {}}}{}}}}})",
        name, y, a, b, more);
  };
  const std::string scalars = R"(, "r": {"shape": []}, "s": {"shape": []})";
  const std::string vectors =
      R"(, "r": {"shape": [2, 5, 1]}, "s": {"shape": [16, 1]}, "bias": {"shape": [16]})";
  const Project project(
      join({product("f16", R"("f16")", R"("f16")", R"("f32")"),
            product("bf16", R"("bf16")", R"("bf16")", R"("bf16")", R"(, "bias": {"shape": [16]})"),
            product("sums", R"("i8")", R"("i8")", R"("i32")"),
            product("biased", R"("i8")", R"("i8")", R"("i32")",
                    R"(, "bias": {"shape": [16], "dtype": "i32"})"),
            product("w8a8", R"("i8", "scale": "r")", R"("i8", "scale": "s")",
                    R"("i8", "scale": "t")", vectors + R"(, "t": {"shape": []})"),
            product("fp8", R"("f8e5m2", "scale": "r")", R"("f8e4m3", "scale": "s")", R"("bf16")",
                    scalars),
            product("rows", R"("f8e4m3", "scale": "r")", R"("f8e4m3", "scale": "s")", R"("f8e4m3")",
                    vectors),
            product("groups", R"("i8")", R"("i8", "scale": "s")", R"("f32")",
                    R"(, "s": {"shape": [16, 2]})")},
           ","));
  for (const std::string library : {"cublas", "cublaslt"}) {
    const Ran ran =
        project.run(fmt::format("STAND_IN_SM=89 ULPGATE_CUBLAS_LIBRARY={} {}", library, run));
    INFO(ran.output);
    CHECK(ran.count(Verdict::pass) == 7);
    CHECK(ran.verdict("groups") == "skip");
    CHECK_THAT(ran.of("fp8").record.implementation, says("cublaslt"));
  }
  const Ran old = project.run("STAND_IN_SM=75 " + run);
  CHECK(old.message("fp8") == "fp8 needs sm_89 or later, and this GPU is sm_75");
  CHECK_THAT(old.message("bf16"), says("bf16 needs sm_80"));
  CHECK(old.count(Verdict::pass) == 4);
}

TEST_CASE("a cuBLAS that does not start is status 3, and TF32 on a T4 a skip") {
  const Project project(matmul_case("tf32", R"("options": {"cublas": {"math": "tf32"}})"));
  for (const std::string pretence : {"STAND_IN_cublasCreate=8 ", "STAND_IN_cublasLtCreate=8 "}) {
    const Ran ran = project.shell(pretence + run);
    CHECK(ran.status == 3);
    CHECK_THAT(ran.output, says("does not start on this GPU: CUBLAS_STATUS_ARCH_MISMATCH"));
  }
  CHECK_THAT(project.run("STAND_IN_SM=75 " + run).message("tf32"), says("TF32 needs sm_80"));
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
  CHECK(ran.of("half").record.arithmetic == Arithmetic{.tensor_cores = {"a100"}});
  CHECK(project.run("STAND_IN_SM=90 " + run).of("half").record.arithmetic ==
        Arithmetic{.tensor_cores = {"h100"}});
  for (const char* name : {"tf32", "lt"}) {
    CHECK(ran.of(name).record.arithmetic == Arithmetic{.tensor_cores = {"a100"}});
    CHECK(ran.of(name).record.error->max_absolute > 1e-3);
  }
}

}  // namespace
}  // namespace ulpgate::test
