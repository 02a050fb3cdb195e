// scripts/run-gpu-cases on cuda-host, with a script in place of compute-sanitizer.
#include <fmt/format.h>

#include <set>
#include <sstream>

#include "cases/instance.h"
#include "cases/suite.h"
#include "gpu/cases.h"

namespace ulpgate::test {
namespace {

// Under the tool that TOOL names, it says SAYS, or exits with QUITS and runs nothing.
const std::string sanitizer = R"(#!/bin/bash
  echo "exact=$ULPGATE_EXACT_ALLOCATIONS $*"
  if [[ $2 == "$TOOL" ]]; then
    [[ -z $QUITS ]] || exit "$QUITS"
    echo "========= $SAYS"
    echo "========= ERROR SUMMARY: 1 error"
  fi
  while [[ $1 == --* ]]; do shift 2; done
  exec "$@")";

struct Bundle : Project {
  Bundle() {
    const auto gelu = [](const std::string& name) {
      return R"({"name": ")" + name + R"(", "op": "gelu", "inputs": {"x": {"shape": [9]}}})";
    };
    write_cases(join({gelu("small"), gelu("medium"), gelu("large")}, ","));
    write("quick-cases.txt", "# A comment\n\nsmall  sanitize\nmedium:*\n");
    write("bin/compute-sanitizer", sanitizer);
    write("bin/ulpgate-tensor-cores",
          "#!/bin/sh\necho \"on GPU ${1:-0}\"; exit \"${COMPARED:-0}\"");
    shell(fmt::format("chmod +x bin/*; ln -s $(command -v ulpgate) bin; cp {} .",
                      shell_word((source_folder() / "scripts/run-gpu-cases").string())));
  }

  Ran run_cases(const std::string& environment, const std::string& flags = "") const {
    return shell("PATH=$PWD/bin:$PATH " + environment + " ./run-gpu-cases --backend cuda-host " +
                 flags);
  }
};

TEST_CASE("each sanitizer has an outcome of its own") {
  const Bundle bundle;
  const Ran clean = bundle.run_cases("");
  CHECK(clean.status == 0);
  CHECK_THAT(clean.output, says("memcheck: clean\nracecheck: clean\nsynccheck: clean"));
  CHECK_THAT(bundle.read("results/memcheck.log"), says("exact=1") && says("3 pass"));

  for (const char* error : {"Error: Race reported between Write access", "Something new"}) {
    const Ran racy = bundle.run_cases(fmt::format("TOOL=racecheck SAYS='{}'", error));
    CHECK(racy.status == 1);
    CHECK_THAT(racy.output, says("memcheck: clean\nracecheck: FAILED") && says("synccheck: clean"));
  }

  const Ran wrong = bundle.run_cases("ULPGATE_FAULT=unheard_of", "--filter small");
  CHECK(wrong.status == 1);
  CHECK_THAT(wrong.output,
             says("cases: FAILED") && says("racecheck: clean, though results failed"));
}

TEST_CASE("what could not be checked is status 3 with the reason, and the rest still runs") {
  const Bundle bundle;
  const auto reason = [&](const std::string& environment, const std::string& flags = "") {
    const Ran ran = bundle.run_cases(environment, flags);
    CHECK(ran.status == 3);
    CHECK_THAT(ran.output, says("cases: none failed") && says("synccheck: clean"));
    return ran.output;
  };
  CHECK_THAT(reason("TOOL=memcheck SAYS='Error: Device not supported.'"),
             says("memcheck: NOT CHECKED, compute-sanitizer says: Error: Device not supported."));
  CHECK_THAT(reason("TOOL=memcheck QUITS=0"), says("memcheck: NOT CHECKED, the cases did not run"));
  CHECK_THAT(reason("TOOL=memcheck QUITS=124"), says("memcheck: NOT CHECKED, the time limit cut"));
  bundle.write("busy", "");
  CHECK_THAT(reason("FAR_GPU=busy FAR_EXCLUSIVE=1 flock busy env",
                    "--backend " + test_plugin("far_memory")),
             says("NOT CHECKED, the GPU is busy"));

  const Ran late = bundle.run_cases("", "--time-limit 0");
  CHECK(late.status == 3);
  CHECK_THAT(late.output, says("cases: NOT CHECKED, the time limit of 0 s left it out"));
  for (const char* flags : {"--time-limit soon", "--filter", "--backend none", "--filter none"})
    CHECK(bundle.run_cases("", flags).status == 2);
}

TEST_CASE("the tensor cores are compared with the model, unless all is emulated") {
  const Bundle bundle;
  const std::string on_a_device = "--quick --device 0 --backend " + test_plugin("far_memory");
  CHECK_THAT(bundle.run_cases("", on_a_device).output, says("tensor cores: every sum has"));
  const Ran other = bundle.run_cases("COMPARED=1", on_a_device);
  CHECK(other.status == 1);
  CHECK_THAT(other.output, says("tensor cores: FAILED") && says("memcheck: clean"));
  CHECK_THAT(bundle.run_cases("COMPARED=3", on_a_device).output,
             says("tensor cores: NOT CHECKED, on GPU 0"));
  CHECK_THAT(bundle.run_cases("COMPARED=1", "--quick").output, !says("tensor cores"));
}

TEST_CASE("racecheck and synccheck leave NVIDIA's kernels alone") {
  const Bundle bundle;
  bundle.write("ulpgate.json", R"({"plugins": ["cudnn.so"]})");
  bundle.shell("ln -s " + test_plugin("far_memory") + " cudnn.so");
  CHECK(bundle.run_cases("", "--backend cudnn").status == 0);
  CHECK_THAT(bundle.read("results/memcheck.log"), says("--backend cudnn"));
  for (const char* log : {"results/racecheck.log", "results/synccheck.log"})
    CHECK_THAT(bundle.read(log), says("--backend cuda-host") && !says("cudnn"));
}

TEST_CASE("the quick mode takes the listed cases, and sanitizes the marked ones") {
  const Bundle bundle;
  const Ran ran = bundle.run_cases("", "--quick");
  CHECK(ran.status == 0);
  CHECK_THAT(ran.output, says("2 pass"));
  CHECK_THAT(bundle.read("results/racecheck.log"), says("1 pass"));
  CHECK_THAT(bundle.run_cases("", "--quick --filter=large").output, says("1 pass"));
  CHECK_THAT(bundle.read("results/gpu.json"), says("large"));
}

TEST_CASE(
    "the quick cases exist, have each family of ops, and are small where they are sanitized") {
  const Suite suite = load_suite({source_folder() / "cases"});
  std::set<std::string> ops;
  std::istringstream lines(read_file(source_folder() / "scripts/quick-cases.txt", 1 << 20));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::string glob = line.substr(0, line.find(' '));
    int64_t matches = 0;
    for (const Case& source : suite.cases) {
      for (const Instance& instance : possible_instances(source)) {
        if (!glob_match(glob, instance.id())) continue;
        ++matches;
        ops.insert(source.op);
        int64_t elements = 0;
        const Problem problem = problem_of(instance);
        for (const auto& [name, input] : problem.inputs) elements += element_count(input.shape);
        INFO(instance.id());
        CHECK(elements < (line.ends_with("sanitize") ? 1'000'000 : 4'000'000));
      }
    }
    INFO(glob);
    CHECK(matches > 0);
  }
  const Suite formulas = load_suite({source_folder() / "cases/llm.json"});
  for (const Case& fused : formulas.cases) CHECK(ops.contains(fused.op));
  for (const std::string op :
       {"add", "attention", "attention_grad", "average_pool", "batch_norm", "conv", "conv_grad",
        "conv_transpose", "conv_transpose_grad", "gelu", "layer_norm", "matmul", "matmul_grad",
        "max_pool", "mul_grad", "reduce_max", "reduce_sum", "rms_norm", "softmax"}) {
    INFO(op);
    CHECK(ops.contains(op));
  }
}

}  // namespace
}  // namespace ulpgate::test
