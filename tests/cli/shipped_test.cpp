#include "cases/suite.h"
#include "common/catch.h"
#include "common/project.h"
#include "platform/condition.h"

namespace ulpgate::test {
namespace {

const std::string cases = shell_word((source_folder() / "cases").string());

struct KnownBug {
  std::string name;
  std::string versions;  // of oneDNN, on which it must show with AVX2
  std::string symptom;
};

const std::vector<KnownBug> known_bugs = {
    {"matmul/broadcast-two-threads", "==3.12.1", ""},
    {"matmul/padded-batch-stride", ">=3.11.1,<=3.12.1", "into the gaps"},
    {"mul/permuted-by-scalar", "<=3.13.4", "still hold the poison"},
    {"matmul/empty-inner-dimension", "<=3.13.4", "still hold the poison"},
    {"matmul/u8-by-i8-saturates", "<=3.13.4", "pairs of products saturated at 16 bits"},
    {"matmul/output-scale-by-channel", ">=3.11.1,<=3.13.4", "y[0,1] = 80, expected 40"},
    {"matmul/weight-scale-by-term", ">=3.11.1,<=3.13.4", "expected 3"},
    {"matmul/i32-sums-through-f32", ">=3.11.1,<=3.13.4", "expected 16841475"},
    {"matmul/odd-int4-vector", ">=3.11.1,<=3.13.4", "y[0,0] = 0, expected 3"},
    {"matmul/scale-on-one-batch-axis", "==3.13.4", ""},
    {"conv/i8-weights-halved", "<=3.13.4", "expected 15"},
    {"log/inaccurate", "<=3.13.4", "of precision lost"},
    {"log_softmax/inaccurate", "<=3.13.4", "outside the rounding budget"},
    {"rms_norm_grad/subtracts-a-mean", ">=3.11.1,<=3.13.4", "dx: 4 of 4 values"},
    {"layer_norm/transposed-output", ">=3,<=3.13.4", "outside the rounding budget"},
    {"layer_norm/padded-rows", "<=3.13.4", "y[1,0] = nan"},
    {"average_pool_grad/padded-output", ">=3,<=3.13.4", "into the gaps"},
    {"softmax_grad/transposed-output", "<=3.13.4", "outside the rounding budget"},
    {"softmax/size-one-stride", ">=3,<=3.13.4", ""},
    {"conv_transpose/padded-batch-stride", ">=3,<=3.13.4", "into the gaps"},
    {"conv_transpose/scratchpad-overrun", "<=3.13.4", "scratch buffer"},
    {"reduce_max/of-nothing", "<=3.13.4", "expected -inf"},
    {"matmul/empty-sum-into-gaps", "<=3.13.4", ""},
    {"tanh/post-op-on-one-axis", "<3", "still hold the poison"},
    {"matmul/one-transposed-row", "<3", "could not execute"},
    {"layer_norm_grad/padded-output", "<=3.13.4", "into the gaps"},
    {"tanh/sum-post-op", "<3", "outside the rounding budget"},
    {"average_pool/sum-post-op", "<3", "outside the rounding budget"},
    {"special/relu-of-nan", "<=3.13.4", "expected nan"},
    {"special/exp-of-nan", "<=3.13.4", "expected nan"},
    {"special/max-pool-of-minus-infinity", "<=3.13.4", "expected -inf"},
    {"special/max-pool-of-nan", "<=3.13.4", "expected nan"},
    {"special/gelu-grad-far-out", "<=3.13.4", "= nan"}};

// These need some instructions, the lack of them, or Zen 4, so only such a machine must show them.
struct BugOfSomeCpus {
  std::string name;
  std::string flags;
  Condition shows_on;
};

const Words wide_isas = {"avx512*", "amx*"};

const std::vector<BugOfSomeCpus> bugs_of_some_cpus = {
    {"average_pool/binary-post-op",
     "--backend onednn",
     {{{"isa", wide_isas}, {"version", {">=3,<=3.13.4"}}}}},
    {"average_pool_grad/bf16-sums",
     "--backend onednn",
     {{{"isa", wide_isas}, {"version", {"<=3.13.4"}}}}},
    {"average_pool_grad/f16-sums",
     "--backend onednn",
     {{{"isa", {"avx512_fp16", "amx*"}}, {"version", {">=3.11.1,<=3.13.4"}}}}},
    {"conv_transpose/row-without-taps",
     "--backend onednn",
     {{{"isa", {"amx*"}}, {"version", {"==3.13.4"}}}}},
    {"empty/matmul:f32:seed=1", "--backend onednn", {{{"isa", wide_isas}, {"version", {"<3"}}}}},
    {"matmul/i32-zero-points",
     "--backend onednn",
     {{{"isa", {"avx2*"}}, {"version", {">=3.11.1,<=3.13.4"}}}}},
    {"bert/ffn-down:f64:seed=1",
     "--backend openblas --isa avx2",
     {{{"cpu", {"AMD*family 25, model 17*"}}, {"version", {"==0.3.34"}}}}}};

TEST_CASE("the shipped cases pass on the real libraries") {
  const Project project;
  std::string command = "ulpgate run --rejudge --backend onednn --backend openblas";
  for (const Path& path : std::filesystem::directory_iterator(source_folder() / "cases")) {
    if (path.filename() != "quantized.json") command += " " + shell_word(path.string());
  }
  const Ran ran = project.run(command);
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK(ran.count(Verdict::pass) > 150);
  CHECK(ran.count(Verdict::inconclusive) == 0);
}

// Its kernels for these types differ from ISA to ISA, and those of AVX2 have been examined.
TEST_CASE("the quantised cases pass on oneDNN with AVX2", "[x86]") {
  const Project project;
  const Ran ran =
      project.run("ulpgate run --backend onednn --isa avx2 " + cases + "/quantized.json");
  INFO(ran.output);
  CHECK(ran.status == 0);
  CHECK(ran.verdict("w8a8/exact-sums") == "pass");
  if (version_in_range(read_results(project.path("results.json")).platforms.begin()->second.version,
                       "<3.13"))
    return;
  for (const char* id :
       {"w8a8/static:f32:batch=32:seed=1", "w8a16/per-channel:f32:seed=1",
        "w4a16/groups:f32:batch=8:seed=1", "int8/resnet-conv", "mixed/f32-by-bf16"})
    CHECK(ran.verdict(id) == "pass");
}

TEST_CASE("each known bug of oneDNN is caught, by name, on the versions that have it", "[x86]") {
  const Project project;
  std::string command = "ulpgate run --backend onednn --isa avx2 --baselines none " + cases;
  for (const KnownBug& bug : known_bugs) command += " --filter " + bug.name;
  const Ran ran = project.run(command);
  const std::string version =
      read_results(project.path("results.json")).platforms.begin()->second.version;
  for (const KnownBug& bug : known_bugs) {
    CAPTURE(bug.name, version);
    const bool has_it = version_in_range(version, bug.versions);
    CHECK((ran.verdict(bug.name) == "xfail") == has_it);
    if (has_it) CHECK_THAT(ran.message(bug.name), says(bug.symptom));
  }
}

TEST_CASE("each known bug of some CPUs is caught, by name, if this is one of them", "[x86]") {
  for (const BugOfSomeCpus& bug : bugs_of_some_cpus) {
    const Project project;
    const Ran ran = project.run("ulpgate run --baselines none " + bug.flags + " --filter " +
                                bug.name + " " + cases);
    const Platform platform = read_results(project.path("results.json")).platforms.begin()->second;
    CAPTURE(bug.name, platform.name, platform.version, ran.output);
    CHECK(ran.count(Verdict::fail) + ran.count(Verdict::crash) + ran.count(Verdict::xpass) == 0);
    if (bug.shows_on.matches(platform, DType::f32)) CHECK(ran.verdict(bug.name) == "xfail");
  }
}

TEST_CASE("oneDNN's sum stagnates in the four lanes of SSE4.1", "[x86]") {
  const Ran ran = Project().run(
      "ulpgate run --backend onednn --isa sse41 --filter hostile/stagnating-sum " + cases);
  CHECK(ran.verdict("hostile/stagnating-sum") == "xfail");
  CHECK_THAT(ran.message("hostile/stagnating-sum"), says("y[0] = 104598.477"));
}

TEST_CASE("every case of the files of bugs is in one of those lists") {
  for (const Case& source : load_suite({source_folder() / "cases/onednn-bugs.json",
                                        source_folder() / "cases/onednn-hunted.json"})
                                .cases) {
    CAPTURE(source.name);
    CHECK((std::ranges::count(known_bugs, source.name, &KnownBug::name) > 0 ||
           std::ranges::count(bugs_of_some_cpus, source.name, &BugOfSomeCpus::name) > 0));
  }
}

}  // namespace
}  // namespace ulpgate::test
