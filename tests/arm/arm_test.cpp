// Arm kernels from an x86 machine. Most of this needs `scripts/cross-build`, and is
// skipped without it.
#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

Path cross_build() {
  const char* chosen = std::getenv("ULPGATE_CROSS_BUILD");
  return chosen != nullptr ? chosen : build_folder() / "aarch64";
}

// The fault strikes where char is unsigned, which it is on Arm.
struct WithArmBuild : Project {
  WithArmBuild() : Project(matmul_case("m", planted("unsigned_char"), "1")) {
    if (!exists(cross_build() / "lib/ulpgate/onednn.so")) FAIL("skipped: there is no Arm build");
  }

  Platform platform(const std::string& flags) const {
    const Ran ran = run("ulpgate platform --backend faulty " + flags);
    INFO(ran.output);
    REQUIRE(ran.status == 0);
    return read_results(path("results.json")).platforms.begin()->second;
  }
};

TEST_CASE_METHOD(WithArmBuild, "an emulated Arm CPU has its own name and ISA") {
  const Platform neon = platform("--cpu neoverse-n1");
  CHECK(neon.name == "faulty-aarch64-neon-neoverse-n1");
  CHECK(neon.fingerprint.get("cpu") == "Neoverse N1 (implementer 0x41, part 0xd0c)");
  CHECK(neon.fingerprint.get("emulated") == "QEMU");
  CHECK(platform("--cpu a64fx").name == "faulty-aarch64-sve512-a64fx");
  CHECK(platform("--cpu arm-max --isa SVE_256").name == "faulty-aarch64-sve256-arm-max");
  CHECK(shell("ulpgate run --backend faulty --cpu neoverse-n1 --isa sve128").status == 3);
  const Ran misspelt = shell("ulpgate run --backend faulty --cpu neoverse-nl");
  CHECK(misspelt.status == 2);
  CHECK_THAT(misspelt.output, says("qemu-aarch64 -cpu help") && says("arm-max"));
}

TEST_CASE_METHOD(WithArmBuild, "one run has both architectures, on the same inputs") {
  const Ran ran = run("ulpgate run --backend faulty --cpu native,a64fx --isa sse41");
  REQUIRE(ran.results.size() == 2);
  CHECK(ran.results[0].platform == "faulty-x86_64-sse41");
  CHECK(ran.results[0].verdict == Verdict::pass);
  CHECK(ran.results[1].platform == "faulty-aarch64-sve512-a64fx");
  CHECK(ran.results[1].verdict == Verdict::fail);
  CHECK(ran.results[0].record.input_digest == ran.results[1].record.input_digest);
  CHECK(shell(ran.results[1].repro).status == 1);
}

TEST_CASE_METHOD(WithArmBuild, "a named variant on Arm takes no ISA of x86's") {
  write("ulpgate.json", R"({"variants": {"arm": {"cpu": "neoverse-n1"}}})");
  CHECK(run("ulpgate run --backend faulty --variant default,arm --isa sse41").results.size() == 2);
  CHECK_THAT(shell("ulpgate run --backend faulty --variant arm --isa sse41").output,
             says("has no sse41 (--cpu neoverse-n1)"));
}

TEST_CASE_METHOD(WithArmBuild, "a CPU on which nothing ran is named") {
  // Of these two, oneDNN has bf16 only on SVE.
  write_cases(
      R"({"name": "m", "op": "softmax", "dtypes": "bf16", "inputs": {"x": {"shape": [4]}}})");
  CHECK_THAT(shell("ulpgate run --backend onednn --cpu a64fx,neoverse-n1").output,
             says("WARNING  nothing ran on --cpu neoverse-n1"));
}

TEST_CASE_METHOD(WithArmBuild, "an Arm build that has lost its libraries is to be made again") {
  create_directories(path("moved"));
  create_directory_symlink(cross_build() / "lib", path("moved/lib"));
  const Ran ran = shell("ULPGATE_CROSS_BUILD=moved ulpgate run --backend faulty --cpu a64fx");
  CHECK(ran.status == 3);
  CHECK_THAT(ran.output, says("run scripts/cross-build"));
}

TEST_CASE_METHOD(WithArmBuild, "a hunt blames the architecture for a fault of Arm's alone") {
  for (const char* cpus : {"native,neoverse-n1", "a64fx"}) {
    const Ran ran = run(std::string("ulpgate hunt --backend faulty --seeds 2 --cpu ") + cpus);
    CHECK(ran.of("m").depends_on == Words{"architecture"});
    CHECK_THAT(ran.message("m"), says("it fails with aarch64, and passes with x86_64"));
  }
}

TEST_CASE_METHOD(WithArmBuild, "a generated failure on Arm is shrunk on Arm, and attributed") {
  const auto hunt = [&](const std::string& fault) {
    const Ran ran =
        run("ULPGATE_FAULT=" + fault +
            " ulpgate hunt --backend faulty --op relu --dtype f32 --seeds 1 --cpu a64fx");
    REQUIRE(ran.results.size() == 1);
    CHECK_THAT(ran.results[0].repro, says("--cpu a64fx"));
    return ran.results[0].depends_on;
  };
  CHECK(hunt("unsigned_char") == Words{"architecture"});
  CHECK(hunt("one_wrong_value").empty());
}

TEST_CASE_METHOD(WithArmBuild,
                 "a hunt does not blame the architecture for an ISA's or QEMU's fault") {
  const std::string hunt = "ulpgate hunt --backend faulty --seeds 2 --cpu native,a64fx";
  write_cases(matmul_case("m", planted("long_vectors"), "1"));
  CHECK(run(hunt).of("m").depends_on == Words{"isa"});
  write_cases(matmul_case("m", planted("emulated"), "1"));
  const Ran ran = run(hunt);
  CHECK(ran.of("m").depends_on.empty());
  CHECK_THAT(ran.message("m"), says("the emulator may be the cause"));
}

TEST_CASE_METHOD(WithArmBuild, "an Arm kernel's reads are guarded under QEMU too") {
  write_cases(matmul_case("m", planted("read_past_input"), "1"));
  CHECK_THAT(run("ulpgate run --backend faulty --cpu a64fx").message("m"),
             says("out of bounds, past the end of a"));
}

TEST_CASE_METHOD(WithArmBuild, "what Arm's oneDNN gets wrong is caught, by name") {
  const Ran ran = run("ulpgate run --backend onednn --cpu a64fx " +
                      shell_word((source_folder() / "cases/onednn-arm.json").string()));
  INFO(ran.output);
  CHECK(ran.status == 0);
  if (read_results(path("results.json")).platforms.begin()->second.version != "2.6.3") return;
  CHECK(ran.count(Verdict::xfail) == std::ssize(ran.results));
  CHECK_THAT(ran.message("softmax/bf16-on-sve"),
             says("32 of 32 values of y still hold the poison"));
  CHECK_THAT(ran.message("conv/int8-post-op-operand"), says("y[1,0,0] = 12, expected 22"));
  CHECK_THAT(ran.message("matmul/empty-sum-into-gaps"), says("into the gaps"));
}

TEST_CASE_METHOD(WithArmBuild, "a hunt says so if the architectures have unlike libraries") {
  write_cases(R"({"name": "m", "op": "conv", "epilogue": [{"op": "add", "input": "z"}], "inputs": {
      "x": {"shape": [2, 1, 1], "dtype": "u8"}, "w": {"shape": [1, 1, 1], "dtype": "i8"}, "z": {"shape": [2, 1, 1]}}})");
  const Ran ran = run("ulpgate hunt --backend onednn --cpu native,neoverse-n1 --seeds 1");
  const auto platforms = read_results(path("results.json")).platforms;
  const std::string on_arm = platforms.begin()->second.version;
  CHECK(ran.status <= 1);
  if (on_arm != "2.6.3") return;
  CHECK(contains(ran.of("m").depends_on, "architecture"));
  CHECK(says("either alone may be the cause").match(ran.message("m")) ==
        (on_arm != platforms.rbegin()->second.version));
}

// The Arm program wrote the file inside QEMU, which it took for a real machine.
TEST_CASE_METHOD(WithArmBuild, "a failure from an Arm machine is replayed on the nearest model") {
  const std::string replay =
      "ulpgate repro " + shell_word((source_folder() / "tests/arm/failure.json").string());
  const Ran emulated = run(replay);
  CHECK(emulated.status == 1);
  CHECK(emulated.of("m").platform == "faulty-aarch64-sve256-arm-max");
  CHECK_THAT(emulated.output, says("--cpu arm-max stands in for the real CPU") &&
                                  says("the inputs are the same bits") &&
                                  says("it failed again, with the same wrong bits"));
  CHECK_THAT(shell("ULPGATE_CROSS_BUILD=none " + replay).output,
             says("run scripts/cross-build") && says("--cpu arm-max emulates it") &&
                 says("it did not fail here"));
  CHECK(shell("ULPGATE_CROSS_BUILD=none " + replay + " --bisect").status == 125);
  CHECK(shell(replay + " --bisect --cpu native").status == 0);
}

TEST_CASE_METHOD(WithArmBuild, "a project's plugin needs an Arm build, which is found beside it") {
  const auto copy_faulty = [&](const Path& build, const std::string& to) {
    create_directories(path(to).parent_path());
    copy_file(build / "lib/ulpgate/on-request/faulty.so", path(to));
  };
  copy_faulty(build_folder(), "build/kernels/mine.so");
  write("ulpgate.json", R"({"plugins": ["build/kernels/mine.so"]})");
  const Ran lacking = shell("ulpgate run --cpu neoverse-n1");
  CHECK(lacking.status == 3);
  CHECK_THAT(lacking.output, says("mine: it has no Arm build") && says("--toolchain"));

  copy_faulty(cross_build(), "build/aarch64/kernels/mine.so");
  CHECK(run("ulpgate run --backend mine --cpu neoverse-n1").verdict("m") == "fail");
  const std::string by_path = "ulpgate run --backend build/aarch64/kernels/mine.so";
  CHECK(run(by_path + " --cpu neoverse-n1").verdict("m") == "fail");
  CHECK_THAT(shell(by_path).output, says("is built for aarch64; --cpu neoverse-n1 emulates that"));

  copy_file(cross_build() / "lib/ulpgate/onednn.so", path("build/aarch64/kernels/mine.so"),
            std::filesystem::copy_options::overwrite_existing);
  const Ran unopened = shell("ONEDNN_MAX_CPU_ISA=AVX2 ulpgate run --cpu neoverse-n1");
  CHECK(unopened.status == 3);
  CHECK_THAT(unopened.output, says("ulpgate: mine: "));

  write("mine.py", "");
  CHECK(shell("ulpgate run --backend mine.py --cpu neoverse-n1").status == 3);
}

}  // namespace
}  // namespace ulpgate::test
