#include "cases/size_expression.h"
#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

std::string gemm(const std::string& sweep, const std::string& keys = "",
                 const std::string& inner = R"("K")") {
  return fmt::format(R"({{"name": "g", "op": "matmul", "sweep": {0}, {1}{2}
      "inputs": {{"a": {{"shape": ["M", {3}]}}, "b": {{"shape": [{3}, 48]}}}}}})",
                     sweep, keys, keys.empty() ? "" : ",", inner);
}

std::string ids_of(const std::string& cases) {
  return Project(cases).shell("ulpgate list --backend faulty").output;
}

TEST_CASE("a size is an integer expression, with Python's meaning") {
  const auto size = [](const std::string& text) {
    return evaluate_size(text, [](const std::string&) { return 7; });
  };
  const std::map<std::string, int64_t> sizes = {
      {"2*K+8", 22}, {" 2 * (K + 8) ", 30}, {"K-2-1", 4}, {"K//2*2", 6},
      {"28/K/2", 2}, {"-(-K//2)", 4},       {"-K%4", 1}};
  for (const auto& [text, value] : sizes) CHECK(size(text) == value);
  for (const std::string text : {"", "K/2", "K//0", "2K", "(K", "K)", "K-8", "1.5", "K**2", "K*",
                                 "4294967296*4294967296", "99999999999999999999"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(size(text), InputError);
  }
}

TEST_CASE("a sweep's values are in the id, sorted by name") {
  CHECK(ids_of(gemm(R"({"M": [1, 33], "K": 64, "transpose_b": [false]})")) ==
        "g:f32:K=64:M=1:transpose_b=0:seed=1\ng:f32:K=64:M=33:transpose_b=0:seed=1\n");
  CHECK(ids_of(gemm(R"([{"M": 1, "K": 4}, {"M": 1, "K": [4, 8]}])")) ==
        "g:f32:K=4:M=1:seed=1\ng:f32:K=8:M=1:seed=1\n");
  CHECK(ids_of(R"({"name": "c", "op": "conv", "sweep": {"strides": [[1, 2], [2, 2]]},
      "batch_sizes": 2, "platforms": {"when": {"strides": [2, 2]}, "seeds": 5},
      "inputs": {"x": {"shape": ["batch", 1, 4, 4]}, "w": {"shape": [1, 1, 2, 2]}}})") ==
        "c:f32:strides=1x2:batch=2:seed=1\nc:f32:strides=2x2:batch=2:seed=5\n");
}

TEST_CASE("a swept instance is the problem that one written out would be") {
  const Ran ran = Project(gemm(R"({"M": 8, "K": 28})", "", R"("2*K+8")") + R"(, {"name": "plain",
      "op": "matmul", "inputs": {"a": {"shape": [8, 64]}, "b": {"shape": [64, 48]}}})")
                      .run("ulpgate run --backend faulty");
  CHECK(ran.of("g").record.problem_digest == ran.of("plain").record.problem_digest);
  CHECK(ran.of("g").record.output_digest == ran.of("plain").record.output_digest);
}

TEST_CASE("rules match on swept values") {
  const Ran ran =
      Project(gemm(R"({"M": [1, 2], "K": [8, 64, 100]})",
                   R"("platforms": {"when": {"M": 1, "K": ">=64"}, "skip": true, "reason": "r"})"))
          .run("ulpgate run --backend faulty");
  CHECK(ran.count(Verdict::skip) == 2);
  CHECK(ran.verdict("g:f32:K=100:M=1:seed=1") == "skip");
  CHECK(
      ids_of(
          R"({"name": "s", "op": "softmax", "sweep": {"axis": [-2, -1, 0]}, "inputs": {"x": {"shape": [2, 2]}},
      "platforms": {"when": {"axis": ">=-1,<0"}, "seeds": 5}})") ==
      "s:f32:axis=-2:seed=1\ns:f32:axis=-1:seed=5\ns:f32:axis=0:seed=1\n");
}

TEST_CASE("a bad sweep is refused, with its cause") {
  std::string thousand = "0";
  for (int i = 1; i < 1000; ++i) thousand += "," + std::to_string(i);
  const std::string million = R"({"M": [)" + thousand + R"(], "K": [)" + thousand + "]}";
  const std::map<std::string, std::string> causes = {
      {gemm(R"({"M": 1})"), R"(unknown size "K")"},
      {gemm(R"([{"M": 1, "K": 1}, {"M": 2}])"), R"("K" is missing)"},
      {gemm(R"({"M": 1, "K": 1, "transpose": true})"), R"(did you mean "transpose_a"?)"},
      {gemm(R"({"M": [], "K": 1})"), "the list is empty"},
      {gemm(R"({"M": [1, 1], "K": 1})"), "in the list twice"},
      {gemm(R"({"M": 1, "K": 1, "seed": 2})"), "already use this name"},
      {gemm(R"({"M": 1, "K": 3})", "", R"("K/2")"), "at K=3, M=1: "},
      {gemm(R"({"M": 1, "K": 3, "transpose_b": true})"), "at K=3, M=1, transpose_b=1: matmul of"},
      {gemm(R"({"M": 1, "K": 1, "transpose_b": false})", R"("attrs": {"transpose_b": false})"),
       R"(in "attrs" too)"},
      {gemm(million, R"("seeds": [1, 2])"), "the limit of 1,000,000 instances"},
      // Its shapes would be an error too, if any were made before the count.
      {gemm(million, "", R"("K-5")") + "," + matmul_case("one more"), "the run is over the limit"}};
  for (const auto& [cases, cause] : causes) {
    const Ran ran = Project(cases).shell("ulpgate list");
    CHECK(ran.status == 2);
    CHECK_THAT(ran.output, says(cause) && !says("K-5"));
  }
}

TEST_CASE("hunt names a swept size, shrink lowers it, and a bundle keeps its id") {
  const Project project(
      gemm(R"({"M": [4, 100], "K": [3, 5]})", planted("large_batch"), R"("2*K")"));
  const Ran hunted = project.run("ulpgate hunt --backend faulty --seeds 3 --artifacts kept");
  CHECK(hunted.of("g").depends_on == Words{"M"});
  CHECK_THAT(hunted.output, says("depends on M: it fails at 100, and passes at 4"));
  CHECK(project.shell(hunted.of("g").repro).status == 1);
  CHECK_THAT(project.shell("ulpgate shrink results.json").output, says("down to K=1, M=9"));
  CHECK_THAT(project.shell("rm -r cases; ulpgate repro " + hunted.of("g").bundle).output,
             says("g:f32:K=3:M=100:seed=") && says("the same wrong bits"));
}

TEST_CASE("audit keeps a tolerance that one part of a sweep needs") {
  const Project project(
      gemm(R"({"M": [1, 9], "K": 64})", planted("large_batch") + R"(, "tolerance": {"atol": 2})"));
  CHECK_THAT(project.shell("ulpgate audit --backend faulty --seeds 2").output,
             says("expected failures: 1 ") && !says("no longer needed"));
}

}  // namespace
}  // namespace ulpgate::test
