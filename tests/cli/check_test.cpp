#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

class Dumps : public Project {
 public:
  Dumps() {
    save("a", {2, 2}, {1, 2, 3, 4});
    save("b", {2, 2}, {5, 6, 7, 8});
    save("y", {2, 2}, {19, 22, 43, 50});
  }

  void save(const std::string& name, const Shape& shape, const std::vector<double>& values,
            DType dtype = DType::f32) const {
    write(name + ".npy", to_npy(Tensor::of(dtype, shape, values)));
  }
};

const std::string one_line = "ulpgate check --op matmul a=a.npy b=b.npy y=y.npy";

TEST_CASE("one line judges files, with attributes, and its repro line fails again") {
  const Dumps dumps;
  CHECK(dumps.run(one_line + " --strict").status == 0);
  const Ran ran = dumps.run(one_line + " transpose_b=true");
  CHECK(ran.status == 1);
  CHECK_THAT(ran.message("matmul"),
             says("y[0,0] = 19, expected 17") && says(R"(right for "transpose_b": false)"));
  CHECK(dumps.shell(ran.of("matmul").repro).status == 1);
  CHECK(dumps.shell(one_line + R"( transpose_b=1 --tolerance '{"atol": 5}')").status == 0);
}

TEST_CASE("the type is the output's, unless it is given") {
  const Dumps dumps;
  dumps.save("a", {2, 2}, {1, 2, 3, 40});
  dumps.save("y", {2, 2}, {19, 22, 296, 338});
  CHECK(dumps.shell(one_line).status == 1);
  CHECK(dumps.shell(one_line + " --dtype bf16").status == 0);
  dumps.save("y", {2, 2}, {19, 22, 295, 338}, DType::bf16);
  CHECK(dumps.shell(one_line).status == 0);
  CHECK_THAT(dumps.shell(one_line + " --dtype f32").output, says("y holds bf16"));
  dumps.save("a", {2, 2}, {0.1, 2, 3, 4});
  CHECK_THAT(dumps.shell(one_line).output, says("does not fit bf16 exactly"));
}

TEST_CASE("a case file finds its files beside it, and may check some outputs only") {
  const Dumps dumps;
  dumps.save("da", {2, 2}, {227, 309, 515, 701});
  dumps.write_cases(R"({"name": "g", "op": "matmul_grad", "outputs": {"da": {"file": "../da.npy"}},
      "inputs": {"a": {"file": "../a.npy"}, "b": {"file": "../b.npy"}, "dy": {"file": "../y.npy"}}})");
  CHECK(dumps.run("ulpgate check cases/main.json").verdict("g") == "pass");
}

TEST_CASE("a mask of booleans or integers says which keys count, and labels are classes") {
  const Dumps dumps;
  dumps.save("m", {2, 2}, {1, 0, 0, 1}, DType::i32);
  CHECK(dumps.shell("ulpgate check --op attention q=a.npy k=a.npy v=b.npy mask=m.npy y=b.npy")
            .status == 0);
  dumps.save("l", {2}, {0, 2}, DType::i32);
  dumps.save("y", {}, {1});
  CHECK_THAT(
      dumps.shell("ulpgate check --op softmax_cross_entropy x=a.npy labels=l.npy y=y.npy").output,
      says("the label 2 is no class from 0 to 1"));
}

TEST_CASE("bad files and words are refused") {
  const Dumps dumps;
  dumps.write_cases(matmul_case("m"));
  dumps.save("row", {4}, {1, 2, 3, 4});
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {"head -c 70 y.npy > cut.npy; ulpgate check --op relu x=cut.npy y=y.npy",
       "cut.npy: the file is cut short"},
      {"truncate -s 9G big.npy; ulpgate check --op relu x=a.npy y=big.npy", "over the limit"},
      {"ulpgate check --op relu x=a.npy y=row.npy", "y has the shape [4], but the op gives [2,2]"},
      {"ulpgate check --op relu x=a.npy", "name an output"},
      {"ulpgate check --op rellu", R"(did you mean "relu"?)"},
      {one_line + " transpose=1", "unknown matmul attribute"},
      {"ulpgate check cases/main.json", "nothing to check"}};
  for (const auto& [command, cause] : refusals) {
    const Ran ran = dumps.shell(command);
    CHECK(ran.status == 2);
    CHECK_THAT(ran.output, says(cause));
  }
}

}  // namespace
}  // namespace ulpgate::test
