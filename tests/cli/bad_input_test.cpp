// Bad input exits with 2 before anything runs, and the message names the place and the cause.
#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

using Refusals = std::vector<std::pair<std::string, std::string>>;

void check_refused(const Ran& ran, const std::string& cause) {
  CHECK(ran.status == 2);
  CHECK_THAT(ran.output, says(cause) && !says(" pass"));
}

TEST_CASE("bad keys of a case") {
  const Refusals refusals = {
      {R"("sedes": [1])", R"(/cases/1/sedes: unknown key "sedes"; did you mean "seeds"?)"},
      {R"("op": "add")", R"(duplicate key "op")"},
      {R"("dtypes": "fp32")", R"(did you mean "f32"?)"},
      {R"("dtypes": [])", "the list is empty"},
      {R"("seeds": [1, 1])", "twice"},
      {R"("seeds": -1)", "expected a whole number"},
      {R"("batch_sizes": 2)", R"(no shape holds "batch")"},
      {R"("attrs": {"transposeb": 1})", R"(did you mean "transpose_b"?)"},
      {R"("attrs": {"transpose_b": 1})", "a [8,64], b [64,24]: the inner dimensions differ"},
      {R"("tolerance": {"rtol": -1})", "negative"},
      {R"("tolerance": {"rtol": 1, "ulps": 1})", "give one of"},
      {R"("outputs": {"y": {"strides": [1, 1]}})", "overlap"},
      {R"("outputs": {"y": {"strides": [1]}})", "needs 2 strides"},
      {R"("outputs": {"y": {"alias": "a"}})", "cannot overwrite a"},
      {R"("platforms": [{"skip": true}])", R"(needs a "reason")"},
      {R"("platforms": [{"when": {"version": "3.x"}}])", "no version comparison"},
      {R"("platforms": [{"when": {"isa": "avx3"}}])", "unknown ISA"},
      {R"("options": {"faulty": {"falut": "crash"}})", R"(did you mean "fault"?)"}};
  for (const auto& [keys, cause] : refusals) {
    const Project project(matmul_case("sound") + ",\n" + matmul_case("bad", keys));
    const Ran ran = project.shell("ulpgate run --backend faulty");
    check_refused(ran, cause);
    CHECK_THAT(ran.output, says("cases/main.json:3: "));
  }
}

TEST_CASE("bad tensors") {
  const Refusals refusals = {
      {R"({})", R"("shape" is missing)"},
      {R"({"shape": [-1]})", "/cases/0/inputs/x/shape/0: expected a whole number"},
      {R"({"shape": [2.5]})", "expected a whole number"},
      {R"({"shape": ["btach"]})", R"(did you mean "batch"?)"},
      {R"({"shape": ["batch"]})", R"("batch_sizes" is missing)"},
      {R"({"shape": [4294967296, 4294967296]})", "over the limit"},
      {R"({"shape": [0, 4294967296, 4294967296]})", "over the limit"},
      {R"({"shape": [3, 3], "strides": [1099511627776, 1]})", "more than the limit"},
      {R"({"shape": [1,1,1,1,1,1,1,1,1,1,1,1,1]})", "rank 13 is over the limit of 12"},
      {R"({"shape": [2], "fill": {"uniform": [1, 0]}})", "above the high end"},
      {R"({"shape": [2], "values": [1, 2, 3]})", "do not fill the shape"},
      {R"({"values": [[1, 2], [3]]})", "expected a list of 2"},
      {R"({"values": [1], "fill": {"constant": 1}})", "only one of"},
      {R"({"file": "absent.npy"})", "absent.npy: cannot read it"}};
  for (const auto& [tensor, cause] : refusals) {
    const Project project(R"({"name": "n", "op": "gelu", "inputs": {"x": )" + tensor + "}}");
    check_refused(project.shell("ulpgate run --backend faulty"), cause);
  }
}

TEST_CASE("bad files") {
  const std::string one = matmul_case("m");
  const Refusals refusals = {
      {"", "not valid JSON"},
      {"{\"format\": 1,\n\"cases\": [,]}", "main.json:2: not valid JSON"},
      {R"({"cases": []})", R"("format" is missing)"},
      {R"({"format": 2, "novelty": 1})", "needs a newer ulpgate"},
      {R"({"format": 1, "cases": []})", "nothing to run"},
      {R"({"format": 1, "cases": [)" + one + "," + one + "]}", R"(duplicate name "m")"},
      {std::string("\xff\xfe{\0}\0", 6), "UTF-16"},
      {std::string(1 << 20, '['), "nesting is deeper"}};
  for (const auto& [content, cause] : refusals) {
    const Project project;
    project.write("cases/main.json", content);
    check_refused(project.shell("ulpgate run --backend faulty"), cause);
  }
  check_refused(Project().shell("truncate -s 1G big.json; ulpgate run big.json"),
                "over the limit of 64 MiB");
}

TEST_CASE("a binary file is called that, and is not taken for text in another encoding") {
  // The starts of an ONNX model, with and without a NUL, and of a .npy file.
  const Refusals refusals = {{std::string("\x08\x09\x12\x00", 4), "offset 0 is 0x08"},
                             {"\x08\x09\x12\x07pytorch", "offset 0 is 0x08"},
                             {std::string("\x93NUMPY\x01\x00", 8), "offset 7 is 0x00"}};
  for (const auto& [content, byte] : refusals) {
    const Project project;
    project.write("model.onnx", content);
    for (const std::string command : {"list", "run --backend faulty"}) {
      const Ran ran = project.shell("ulpgate " + command + " model.onnx");
      check_refused(ran, "model.onnx: holds binary data, not JSON: the byte at " + byte);
      CHECK_THAT(ran.output, !says("UTF"));
    }
  }
}

TEST_CASE("too many instances are refused") {
  const std::string list = format_list(index_range(0, 1001));
  const Project project(
      matmul_case("m", R"("seeds": )" + list + R"(, "batch_sizes": )" + list, R"("batch")"));
  check_refused(project.shell("ulpgate list"), "limit of 1,000,000 instances");
}

TEST_CASE("bad usage") {
  const Project project(matmul_case("m"));
  project.write_cases(matmul_case("other"), "more/main.json");
  const Refusals refusals = {{"", "name a command"},
                             {"rn", R"(did you mean "run"?)"},
                             {"run --stict", R"(did you mean "--strict"?)"},
                             {"run --backend ondnn", R"(did you mean "onednn"?)"},
                             {"run --backend cases/main.json", "not a usable plugin"},
                             {"run --isa avx3", "unknown ISA"},
                             {"run --threads 0", "--threads"},
                             {"run --shard 3/2", "--shard"},
                             {"run --filter nothing", "nothing to run"},
                             {"run --backend faulty --platform ../up", "--platform"},
                             {"run absent", "no such file"},
                             {"run cases more", "would share the baseline file"},
                             {"run --json cases", "it is a folder"}};
  for (const auto& [arguments, cause] : refusals)
    check_refused(project.shell("ulpgate " + arguments), cause);
}

TEST_CASE("a file as Windows editors save it gives the same results") {
  const Project project(matmul_case("m"));
  const std::string clean =
      project.run("ulpgate run --backend faulty").of("m").record.output_digest;
  project.write("cases/main.json",
                "\xef\xbb\xbf// a note\r\n{\"format\": 1.0, /* more */\r\n\t\"cases\": " +
                    matmul_case("m", R"("seeds": 1)", "8.0") + "}\r\n\r\n");
  CHECK(project.run("ulpgate run --backend faulty").of("m").record.output_digest == clean);
}

}  // namespace
}  // namespace ulpgate::test
