// Cases with a type for each tensor, through each command.
#include <fmt/format.h>

#include "common/catch.h"
#include "common/project.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

const std::string w4a16 = R"("op": "matmul", "dtypes": "bf16", "outputs": {"y": {"dtype": "f32"}},
    "inputs": {"a": {"shape": [8, 250]}, "s": {"shape": [8, 24], "dtype": "f32"}, "z": {"shape": [8, 24], "dtype": "u4"},
               "b": {"shape": [250, 24], "dtype": "u4", "scale": "s", "zero_point": "z", "block": [32, 1]}})";
const std::string w8a8 = R"("op": "matmul", "outputs": {"y": {"dtype": "i8", "scale": "t"}},
    "inputs": {"a": {"shape": [8, 64], "dtype": "i8", "scale": "r"}, "r": {"shape": [8, 1]},
               "b": {"shape": [64, 24], "dtype": "i8", "scale": "s"}, "s": {"shape": [1, 24]}, "t": {"values": 0.3}})";
const std::string fp8 = R"("op": "matmul",
    "inputs": {"a": {"shape": [8, 64], "dtype": "f8e4m3"}, "b": {"shape": [64, 24], "dtype": "f8e4m3"}})";
const std::string bytes = R"("op": "matmul", "outputs": {"y": {"dtype": "i32"}},
    "inputs": {"a": {"shape": [8, 64], "dtype": "u8"}, "b": {"shape": [64, 24], "dtype": "i8"}})";

std::string named(const std::string& name, const std::string& keys) {
  return fmt::format(R"({{"name": "{}", {}}})", name, keys);
}

std::string faulty(const std::string& fault, const std::string& keys) {
  return named(fault, keys + ", " + planted(fault));
}

TEST_CASE("each fault with narrow types is caught with its cause, and so is its bundle") {
  const std::vector<std::array<std::string, 3>> faults = {
      {"wrong_block", w4a16, "this is indexing"},
      {"wrong_channel", w8a8, "this is indexing"},
      {"dropped_last_group", w4a16, "this is indexing"},
      {"bf16_scale", w4a16, "y is right for s rounded to bf16"},
      {"dropped_zero_point", w4a16, "y is right for z taken as 0"},
      {"swapped_nibbles", w4a16, "with the halves of each byte swapped"},
      {"bf16_dequantized", w4a16, R"("may_round": {"dequantized": "bf16"})"},
      {"signed_for_unsigned", bytes, "y is right for a read as i8"},
      {"saturating_pairs", bytes, "pairs of products saturated at 16 bits"},
      {"fnuz_for_ocp", fp8, "y is right for a and b read as f8e4m3fnuz"},
      {"wrapping", w8a8, "it must saturate"},
      {"truncated_output", w8a8, "every wrong value is truncated"},
      {"ties_away", w8a8, "every wrong value is a tie"},
      {"unwritten_tail", w8a8, "64 of 192 values of y still hold the poison"},
      {"overrun", w8a8, "past the end of y"}};
  Words cases = {named("sound/w4a16", w4a16), named("sound/w8a8", w8a8), named("sound/fp8", fp8),
                 named("sound/bytes", bytes)};
  for (const auto& [fault, keys, cause] : faults) cases.push_back(faulty(fault, keys));
  const Project project(join(cases, ","));
  const Ran ran = project.run("ulpgate run --backend faulty --artifacts bundles");
  CHECK(ran.count(Verdict::pass) == 4);
  for (const auto& [fault, keys, cause] : faults) {
    CAPTURE(fault);
    CHECK(ran.verdict(fault) == "fail");
    CHECK_THAT(ran.message(fault), says(cause));
    CHECK(project.run("ulpgate repro " + shell_word(Path(ran.of(fault).bundle).string()))
              .verdict(fault) == "fail");
  }
  CHECK_THAT(project.shell("ulpgate check bundles/wrapping*/case.json").output,
             says("it must saturate"));
}

TEST_CASE("a baseline vouches for a quantised case, until a scale's fill is edited") {
  const Project project(named("w", w4a16));
  CHECK(project.shell("ulpgate baseline update --backend faulty").status == 0);
  CHECK(project.run("ulpgate run --backend faulty --strict").change("w") == "same");
  CHECK(project.run("ULPGATE_FAULT=bf16_scale ulpgate run --backend faulty").verdict("w") ==
        "fail");
  project.shell(R"(sed -i 's/"s": {/"s": {"fill": {"normal": [0, 1]}, /' cases/main.json)");
  CHECK(project.run("ulpgate run --backend faulty").change("w") == "stale");
}

TEST_CASE("shrinking keeps scales in step, and drops what the fault does not need") {
  const Project project(faulty("dropped_last_group", w4a16));
  const Ran ran = project.shell(
      "ulpgate shrink dropped_last_group:bf16:seed=1 --backend faulty --output small.json");
  INFO(ran.output);
  CHECK_THAT(project.read("small.json"), says(R"("block":[32)") && says(R"("shape":[33)"));
  CHECK(project.run("ulpgate run small.json --backend faulty").count(Verdict::fail) == 1);
}

TEST_CASE("a hunt generates quantised cases, and finds only what is planted") {
  const Project project;
  const std::string hunt =
      "ulpgate hunt --op matmul,conv,attention,add --dtype i8,u4,f8e5m2,f4e2m1 --seeds 40 "
      "--backend ";
  for (const char* backend : {"faulty", "cuda-host"}) {
    const Ran ran = project.shell(hunt + backend);
    INFO(ran.output);
    CHECK(ran.status == 0);
  }
  const Ran ran = project.shell("ULPGATE_FAULT=dropped_zero_point " + hunt + "faulty");
  CHECK(ran.status == 1);
  CHECK_THAT(ran.output, says("a zero point of"));
}

TEST_CASE("a hunt under a lower ISA tries the best one too", "[x86]") {
  const Project project(matmul_case("m", planted("old_isa")));
  const Ran ran = project.run("ulpgate hunt --backend faulty --isa sse41 --seeds 2");
  CHECK(ran.of("m").depends_on == Words{"isa"});
}

TEST_CASE("a plugin gets only the types and scales that it asked for, op by op") {
  const std::string scaled_relu =
      R"("op": "relu", "inputs": {"x": {"shape": [4], "scale": "s"}, "s": {"values": 2}})";
  const Project project(join(
      {named("scaled", scaled_relu),
       named("bytes", R"("op": "relu", "dtypes": "i8", "inputs": {"x": {"shape": [4]}})"),
       named(
           "f32",
           R"("op": "relu", "dtypes": "bf16", "inputs": {"x": {"shape": [4], "dtype": "f32"}}, "outputs": {"y": {"dtype": "f32"}})"),
       named("zero", w4a16),
       named("w4a16", R"("op": "matmul", "inputs": {"a": {"shape": [3, 64], "dtype": "bf16"},
           "b": {"shape": [64, 5], "dtype": "i4", "scale": "any name"}, "any name": {"shape": [2, 5]}})")},
      ","));
  const Ran old = project.run("ulpgate run --backend " + test_plugin("released"));
  CHECK(old.message("scaled") == "the plugin has not said that it takes x with a scale");
  CHECK(old.message("bytes") == "the plugin has not said that it takes x:i8");
  CHECK(old.count(Verdict::skip) == 4);
  const Ran ran = project.run("ulpgate run --backend " + test_plugin("narrow"));
  CHECK((ran.verdict("w4a16") == "pass" && ran.verdict("f32") == "pass"));
  CHECK(ran.message("bytes") == "no relu kernel for x in i8");
  CHECK(ran.count(Verdict::skip) == 3);
}

TEST_CASE("golden outputs and the poison work in every type") {
  const auto own = [](const std::string& name, const std::string& slip,
                      const std::string& output = "") {
    return named(
        name,
        fmt::format(
            R"("op": "next", "golden": true, "dtypes": ["{}"], "options": {{"narrow": {{"slip": "{}"}}}},
        "inputs": {{"x": {{"shape": [999], "fill": {{"uniform": [0, 1]}}}}}}, "outputs": {{"y": {{"shape": [999]{}}}}})",
            join(type_names(), R"(", ")"), slip, output));
  };
  const std::string backend = " --backend " + test_plugin("narrow");
  const Project project(own("sound", ""));
  CHECK(project.shell("ulpgate baseline update" + backend).status == 0);
  CHECK(project.run("ulpgate run --strict --rejudge" + backend).count(Verdict::pass) == 17);
  // A bool is 1 either way.
  CHECK(project.run("NARROW_CHANGED=1 ulpgate run" + backend).count(Verdict::fail) == 16);
  project.write_cases(own("unwritten", "unwritten") + "," +
                      own("gap", "gap", R"(, "strides": [2])"));
  const Ran ran =
      project.run("ulpgate run" + backend + " --filter '*:[bfu]*' --filter '*:i[348]*'");
  CHECK(ran.results.size() == 32);
  for (const Result& result : ran.results) {
    CHECK_THAT(result.id + join(result.message, " "),
               says(result.case_name == "gap" ? "wrote 1 value into the gaps"
                                              : "1 of 999 values of y still holds"));
  }
}

TEST_CASE("outputs of other shapes may share a golden file") {
  const Project project(named(
      "empty",
      R"("op": "relu", "golden": true, "sweep": {"N": [3, 5]}, "inputs": {"x": {"shape": [0, "N"]}})"));
  CHECK(project.shell("ulpgate baseline update --backend faulty").status == 0);
  CHECK(project.run("ulpgate run --rejudge --backend faulty").count(Verdict::pass) == 2);
}

TEST_CASE("the probe finds wrapping and wrong ties where the case's own data shows neither") {
  const std::string mild = R"("op": "matmul", "sweep": {"K": [16, 256, 2048]}, "seeds": [1, 2],
      "outputs": {"y": {"dtype": "i8", "scale": "t"}}, "inputs": {"t": {"values": 3.3},
      "a": {"shape": [16, "K"], "dtype": "i8", "scale": "r"}, "r": {"values": 0.013},
      "b": {"shape": ["K", 16], "dtype": "i8", "scale": "r"}})";
  const Project project(faulty("wrapping", mild) + "," + faulty("ties_away", mild));
  CHECK(project.run("ulpgate run --backend faulty").count(Verdict::fail) == 12);
  const std::string relu = R"("op": "relu", "outputs": {"y": {"dtype": "u8", "scale": "t"}},
      "inputs": {"x": {"shape": [99]}, "t": {"values": 0.013}})";
  project.write_cases(
      faulty("ties_away", relu) + "," +
      named("allowed", relu + R"(, "tolerance": {"ulps": 1}, )" + planted("ties_away")));
  const Ran ran = project.run("ulpgate run --backend faulty");
  CHECK_THAT(ran.message("ties_away"), says("every wrong value is a tie"));
  CHECK(ran.verdict("allowed") == "pass");
}

TEST_CASE("a golden i64 keeps the bits that a double lacks") {
  const Project project(named("hash", R"("op": "next", "golden": true, "dtypes": "i64",
      "inputs": {"x": {"values": [4611686018427387904]}}, "outputs": {"y": {"shape": [1]}})"));
  CHECK(project.shell("ulpgate baseline update --backend " + test_plugin("narrow")).status == 0);
  CHECK(project.run("NARROW_CHANGED=1 ulpgate run --backend " + test_plugin("narrow"))
            .verdict("hash") == "fail");
}

TEST_CASE("labels, masks and the inputs of steps take types and scales") {
  const Project project(join(
      {named(
           "labels",
           R"("op": "softmax_cross_entropy", "inputs": {"x": {"shape": [6, 9]}, "labels": {"shape": [6], "dtype": "i64"}})"),
       named(
           "mask",
           R"("op": "attention", "inputs": {"q": {"shape": [1, 2, 5, 8]}, "k": {"shape": [1, 2, 7, 8]},
           "v": {"shape": [1, 2, 7, 8]}, "mask": {"shape": [5, 7], "dtype": "bool"}})"),
       named(
           "rows",
           R"("op": "matmul", "batch_sizes": [0, 5], "batch_invariant": true, "sweep": {"G": [8, 24]},
           "inputs": {"a": {"shape": ["batch", 32], "dtype": "f8e4m3", "scale": "r"}, "r": {"shape": ["batch", 2]},
                      "b": {"shape": [32, 3], "dtype": "i4", "scale": "s", "block": ["G", 1]}, "s": {"shape": ["(31+G)//G", 3]}})"),
       named(
           "steps",
           R"("inputs": {"x": {"shape": [4, 32]}, "w": {"shape": [32, 32], "dtype": "i4", "scale": "s"}, "s": {"shape": [1, 32]}},
           "steps": [{"op": "matmul", "inputs": {"a": "x", "b": "w"}, "outputs": {"y": "h"}},
                     {"op": "matmul", "inputs": {"a": "h", "b": "w"}, "outputs": {"y": "y"}}])")},
      ","));
  const Ran ran = project.run("ulpgate run --backend faulty");
  INFO(ran.output);
  CHECK((ran.status == 0 && ran.count(Verdict::pass) >= 5));
  CHECK(project.run("ULPGATE_FAULT=wrong_channel ulpgate run --backend faulty").verdict("steps") ==
        "fail");
}

class Files : public Project {
 public:
  void save(const std::string& name, DType dtype, const Shape& shape,
            const std::vector<double>& values) const {
    write(name + ".npy", to_npy(Tensor::of(dtype, shape, values)));
  }
};

TEST_CASE("check takes each file for what it holds, with scales in its words") {
  const Files files;
  files.save("a", DType::u8, {1, 2}, {200, 3});
  files.save("b", DType::i4, {2, 2}, {1, -2, 3, 4});
  files.save("wide", DType::i64, {2, 2}, {1, -2, 3, 4});
  files.save("s", DType::f32, {1, 2}, {0.5, 2});
  files.save("sums", DType::i32, {1, 2}, {209, -388});
  files.save("y", DType::f16, {1, 2}, {104.5, -776});
  files.save("q", DType::i8, {1, 2}, {52, -97});
  const std::string check = "ulpgate check --strict --op matmul a=a.npy ";
  for (const char* words : {"b=wide.npy y=sums.npy", "b=b.npy b.dtype=i4 b.scale=s.npy y=y.npy",
                            "b=wide.npy b.dtype=i4 y=q.npy y.scale=4"}) {
    const Ran ran = files.shell(check + words);
    INFO(ran.output);
    CHECK(ran.status == 0);
  }
  CHECK_THAT(files.shell(check + "b=b.npy b.dtype=u4 y=sums.npy").output,
             says("y is right for b read as i4"));
  CHECK_THAT(files.shell(check + "b=b.npy y=sums.npy").output,
             says("/inputs/b") && says(R"(set "dtype")"));
}

TEST_CASE("bad types, scales and files are refused with the tensor and what would be right") {
  const Files files;
  files.save("fp8", DType::f8e4m3, {2}, {1, -2});
  files.save("bytes", DType::u8, {2}, {56, 192});
  files.save("wide", DType::f32, {2}, {0.1, 2});
  const std::string scaled = R"("x": {"shape": [64, 8], "dtype": "u4", "scale": "s")";
  const std::vector<std::pair<std::string, std::string>> refusals = {
      {scaled + R"(}, "s": {"shape": [8]})",
       "s, the scale of x [64,8], has the shape [8]; it must be a scalar, [], or have the same "
       "rank, such as [1,8]"},
      {scaled + R"(}, "s": {"shape": [3, 8]})", "its size 3 must divide 64"},
      {scaled + R"(, "block": [16, 1]}, "s": {"shape": [2, 8]})", "blocks of [16,1] need [4,8]"},
      {scaled + R"(, "block": [16]}, "s": {"shape": [4, 8]})", "must have 2 sizes"},
      {scaled + R"(, "block": [0, 1]}, "s": {"shape": [4, 8]})", "each at least 1"},
      {scaled + R"(, "zero_point": "z"}, "s": {"shape": [4, 8]}, "z": {"shape": [2, 8]})",
       "or have that of s, [4,8]"},
      {scaled + R"(, "zero_point": "z"}, "s": {"shape": []}, "z": {"values": 16, "dtype": "u8"})",
       "z, the zero point of x, holds 16; it must fit u4, which holds the whole numbers from 0 to "
       "15"},
      {scaled + R"(, "zero_point": "z"}, "s": {"shape": []}, "z": {"values": 2.5})", "holds 2.5"},
      {scaled + "}", R"(there is no input "s")"},
      {scaled + R"(}, "s": {"shape": [], "scale": "s"})",
       "only an operand's scale may have a scale"},
      {scaled + R"(}, "s": {"values": 0.0005, "dtype": "f8e4m3"})",
       "s, the scale of x, holds 0.0005, which is 0 in f8e4m3"},
      {scaled + R"(}, "s": {"values": -4, "dtype": "f8e8m0"})", "holds -4, which is"},
      {R"("x": {"values": [1e16], "dtype": "i64"})", "an i64 must be below 2^53"},
      {R"("x": {"file": "../bytes.npy", "dtype": "i4"})", "save one value a byte, not packed"},
      {R"("x": {"shape": [2], "scale": "x"})", "is an operand of the op"},
      {R"("x": {"shape": [2], "scale": 0.5})", "expected the name of an input"},
      {R"("x": {"shape": [2], "block": [2]})", R"(a block needs a "scale")"},
      {R"("x": {"shape": [2], "dtype": "int8"})", R"(unknown type "int8")"},
      {R"("x": {"values": [128], "dtype": "i8"})", "x is given the value 128; it must fit i8"},
      {R"("x": {"shape": [2], "dtype": "u8", "fill": {"integers": [-1, 9]}})",
       "x is given the value -1"},
      {R"("x": {"values": ["nan"], "dtype": "f4e2m1"})", "and no NaN"},
      {R"("x": {"file": "../fp8.npy", "dtype": "bf16"})",
       "one untyped byte a value, which cannot be bf16"},
      {R"("x": {"file": "../fp8.npy", "dtype": "i4"})", "save one value a byte, not packed"},
      {R"("x": {"file": "../bytes.npy", "dtype": "u4", "shape": [4]})",
       "save one value a byte, not packed"},
      {R"("x": {"file": "../bytes.npy", "dtype": "f8e4m3"})", "may be values or bit patterns"},
      {R"("x": {"file": "../wide.npy", "dtype": "f8e4m3"})", "does not fit f8e4m3 exactly"}};
  for (const auto& [inputs, cause] : refusals) {
    files.write_cases(named("bad", R"("op": "relu", "inputs": {)" + inputs + "}"));
    const Ran ran = files.shell("ulpgate run --backend faulty");
    CHECK(ran.status == 2);
    CHECK_THAT(ran.output, says(cause));
  }
}

}  // namespace
}  // namespace ulpgate::test
