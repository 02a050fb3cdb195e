// The cudnn plugin over a stand-in for the library's GPU side.
#include <fmt/format.h>

#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

const std::string run = "ulpgate run --backend " + test_plugin("cudnn_stand_in");

TEST_CASE("cuDNN gets arguments that it accepts, and that give the right answer") {
  const Project project;
  add_in_all_types(project, small_cases);
  const Ran ran = project.run(
      run + " --filter 'conv/*' --filter 'softmax/*' --filter 'pool/*' --filter 'batch-norm/*'");
  check_passes(ran);
  CHECK(ran.results.size() == 60);

  // The stand-in offers FFT, converted inputs, a refusal, tensor cores and plain arithmetic.
  const Record& plain = ran.of("conv/grouped:f32:seed=1").record;
  CHECK(plain.implementation == "forward:engine4");
  CHECK(plain.arithmetic == Arithmetic{});
  const Record& narrow = ran.of("conv/transpose:bf16:seed=1").record;
  CHECK(narrow.implementation == "backward_data:engine3");
  CHECK(narrow.arithmetic == Arithmetic{.intermediates = "bf16", .tensor_cores = {"a100"}});

  const Ran fast =
      project.run("ULPGATE_CUDA_MATH=tf32 " + run + " --filter 'conv/grouped-grad:f32:*'");
  check_passes(fast);
  const Record& gradient = fast.of("conv/grouped-grad").record;
  CHECK(gradient.implementation == "backward_data:engine3+backward_filter:engine3");
  CHECK(gradient.arithmetic == Arithmetic{.tensor_cores = {"a100"}});
}

TEST_CASE("the graph that cuDNN is given means attention, in each form that it takes") {
  const Project project;
  add_in_all_types(project, attention_cases);
  const Ran ran = project.run(run);
  const std::string needs = "cuDNN's fused attention needs ";
  check_passes(ran, {needs + "f16 or bf16", needs + "tensors that are not empty",
                     needs + "head sizes that are multiples of 8",
                     needs + "rows without gaps, at multiples of 16 bytes",
                     needs + "a mask with every query and key",
                     needs + "at least as many keys as queries for this window",
                     "the plugin has not said that it takes mask:u8"});
  CHECK(ran.count(Verdict::pass) == 72);
  CHECK(ran.of("heads/wide:bf16:seed=1").record.arithmetic == Arithmetic{.tensor_cores = {"a100"}});
}

TEST_CASE("the real cuDNN compiles a fused kernel for each shipped form, on sm_80 and sm_90") {
  const Project project;
  const std::string shipped = run + " " + shell_word((source_folder() / "cases").string());
  for (const std::string sm : {"STAND_IN_SM=80 ", "STAND_IN_SM=90 "}) {
    CAPTURE(sm);
    const Ran ran = project.run(sm + shipped +
                                " --filter 'attention/*:bf16:*' --filter 'gpu/attention-*:bf16:*'");
    check_passes(ran, {"no attention_grad", "it does not promise this"});
    CHECK(ran.count(Verdict::pass) == 7);
  }
  // It has none for a T4, which shows that the answers above are the library's.
  const Ran old = project.run("STAND_IN_SM=75 " + shipped +
                              " --filter 'attention/prefill:*16:*' --filter gpu/conv-tf32");
  CHECK(old.message("attention/prefill:f16:seed=1") == "cuDNN has no engine for it on sm_75");
  CHECK_THAT(old.message("attention/prefill:bf16:seed=1"), says("bf16 needs sm_80"));
  CHECK_THAT(old.message("gpu/conv-tf32"),
             says("TF32 needs sm_80 or later, and this GPU is sm_75"));
}

TEST_CASE("a cuDNN that lacks its driver, its architecture or a library never gives a skip") {
  const Project project(R"({"name": "fused", "op": "attention", "dtypes": "f16", "inputs":
    {"q": {"shape": [1, 1, 2, 8]}, "k": {"shape": [1, 1, 2, 8]}, "v": {"shape": [1, 1, 2, 8]}}})");
  for (const auto& [pretence, reason] : std::map<std::string, std::string>{
           {"cudnnCreate=3005 ", "INCOMPATIBLE_CUDA_DRIVER"},
           {"cudnnCreate=3006 ", "INCOMPATIBLE_CUDART"},
           {"cudnnCreate=3007 ", "ARCH_MISMATCH"},
           {"convolution_plan=3007 ", "no engine for a plain convolution on sm_80"},
           {"convolution_plan=3009 ", "SUBLIBRARY_UNAVAILABLE"}}) {
    const Ran ran = project.shell(fmt::format("STAND_IN_{}{}", pretence, run));
    CHECK(ran.status == 3);
    CHECK_THAT(ran.output, says("does not work on this GPU") && says(reason));
  }
  // Only the fused kernels need NVRTC.
  const Ran ran = project.run("STAND_IN_fused_plan=3008 " + run);
  CHECK(ran.verdict("fused") == "fail");
  CHECK_THAT(ran.message("fused"), says("RUNTIME_PREREQUISITE_MISSING"));
  CHECK(project.run("STAND_IN_fused_plan=3002 " + run).verdict("fused") == "skip");
}

TEST_CASE("the shipped rule covers a max pool that starts from the lowest finite value") {
  const Ran ran = Project().run(run + " --filter 'special/max-pool-*' " +
                                shell_word((source_folder() / "cases/hostile.json").string()));
  CHECK(ran.verdict("special/max-pool-of-minus-infinity") == "xfail");
  CHECK(ran.verdict("special/max-pool-of-nan") == "pass");
}

}  // namespace
}  // namespace ulpgate::test
