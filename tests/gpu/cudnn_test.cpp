// The cudnn plugin over a stand-in for the library's GPU side.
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
  CHECK(narrow.arithmetic == Arithmetic{.intermediates = "bf16", .truncating_block = 8});

  const Ran fast =
      project.run("ULPGATE_CUDA_MATH=tf32 " + run + " --filter 'conv/grouped-grad:f32:*'");
  check_passes(fast);
  const Record& gradient = fast.of("conv/grouped-grad").record;
  CHECK(gradient.implementation == "backward_data:engine3+backward_filter:engine3");
  CHECK(gradient.arithmetic.inputs == "tf32");
}

}  // namespace
}  // namespace ulpgate::test
