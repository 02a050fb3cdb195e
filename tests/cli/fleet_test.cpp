// A project's history in git, on machines of several kinds.
#include "common/catch.h"
#include "common/repository.h"

namespace ulpgate::test {
namespace {

const std::string haswell = " --platform fleet --cpu Haswell";
const std::string rome = " --platform fleet --cpu EPYC-Rome";
const std::string file = "baselines/fleet/main.json";

std::string gemm(const std::string& name, int inner) {
  return fmt::format(R"({{"name": "{0}", "op": "matmul",
      "inputs": {{"a": {{"shape": [16, {1}]}}, "b": {{"shape": [{1}, 32]}}}}}})",
                     name, inner);
}

// The two CPUs give equal bits on the first, and other bits on the second.
const std::string cases =
    gemm("equal", 64) + "," + gemm("blocked", 256) +
    R"(, {"name": "rows", "op": "softmax", "inputs": {"x": {"shape": [2, 8]}}},
                          {"name": "lacked", "op": "exp", "inputs": {"x": {"shape": [8]}}})";

class Fleet : public Repository {
 public:
  Fleet() : Repository(cases) { set_version(""); }

  void set_version(const std::string& settings) const {
    set_library("blocks_by_cache 1 " + settings);
  }

  void record() const {
    for (const std::string& machine : {haswell, rome}) must("ulpgate baseline update" + machine);
    commit("record");
  }

  std::string changed_lines() const {
    return shell("git diff -U0 baselines | grep '^[-+][ {]'").output;
  }

  void check_green() const {
    for (const std::string& machine : {haswell, rome})
      CHECK_THAT(must("ulpgate run --strict --fail-on missing" + machine), !says("not gated"));
  }

  // Neither a run nor an update lets it through.
  void check_red(int64_t regressed) const {
    for (const std::string& machine : {haswell, rome}) {
      const Ran ran = run("ulpgate run" + machine);
      INFO(ran.output);
      CHECK(ran.status == 1);
      CHECK(ran.count(Verdict::regressed) == regressed);
      CHECK(shell("ulpgate baseline accept results.json --dry-run").status == 1);
    }
  }

  void reset() const { must("git reset -q --hard && git clean -qfd"); }
};

TEST_CASE_METHOD(Fleet, "one folder gates two machines through a project's history",
                 "[qemu][x86]") {
  record();
  check_green();
  CHECK(must("grep -c '\"id\"' " + file) == "4\n");
  CHECK(must("awk 'length > 200' " + file).empty());

  set_version("version 2");
  for (const std::string& machine : {haswell, rome}) must("ulpgate baseline update" + machine);
  CHECK_THAT(changed_lines(), says(R"("versions":{"evolving":"2"})") && !says("\"id\""));
  commit("upgrade");
  set_version("version 1");
  must("ulpgate baseline update" + haswell);
  CHECK(changed_lines().empty());
  reset();

  for (const std::string branch : {"y", "z"}) {
    must("git checkout -q -b " + branch + " main");
    write_cases(
        join(branch == "y" ? Words{gemm("y", 32), cases} : Words{cases, gemm("z", 128)}, ",\n"));
    record();
  }
  must("git checkout -q main && git merge -q y && git merge -q --no-edit z");
  check_green();

  set_version("loss 3");
  check_red(4);
  set_version("deleted 1");
  check_red(4);
  set_version("loss 3");
  must(
      "git mv cases/main.json cases/moved.json && sed -i 's/\"blocked\"/\"tiled\"/' "
      "cases/moved.json");
  check_red(4);
  must("ulpgate baseline prune");
  CHECK_FALSE(has(file));
  check_red(4);
  reset();

  write_cases(cases);
  for (const std::string& machine : {haswell, rome}) {
    CHECK_THAT(must("ulpgate run --strict" + machine), says("2 missing"));
    CHECK(shell("ulpgate run --fail-on missing" + machine).status == 1);
  }
  reset();

  for (const char* step : {"loss 1.3", "loss 1.6"}) {
    set_version(step);
    record();
  }
  set_version("loss 2.2");
  check_red(4);
  set_version("loss 3");
  check_red(4);

  const std::string accept =
      "ulpgate baseline update --accept-regressions --reason 'a <b>faster</b> sum'";
  must(accept + haswell);
  CHECK(shell("ulpgate run" + rome).status == 1);
  must(accept + rome);
  commit("accept");
  check_green();
  CHECK_THAT(must("ulpgate baseline diff HEAD~1 HEAD --markdown kept.md"),
             says("6 worse") || says("7 worse"));
  CHECK_THAT(read("kept.md"), says("### Worse\n\n    blocked:f32:seed=1  fleet  error ") &&
                                  says("accepted: a <b>faster</b> sum"));
  set_version("loss 3.2");
  record();
  CHECK_THAT(read(file), says("faster"));
}

TEST_CASE_METHOD(Fleet, "a machine that it has not met is green, and says so", "[qemu][x86]") {
  must("ulpgate baseline update" + haswell);
  commit("record");
  for (const char* fault : {"loss 3", "deleted 1"}) {
    set_version(fault);
    const Ran ran = run("ulpgate run" + rome);
    CHECK(ran.status == 0);
    CHECK_THAT(ran.output,
               says("not gated: 3 results with no baseline from this machine, 2 worse"));
    CHECK(shell("ulpgate run --fail-on worse" + rome).status == 1);
    CHECK_THAT(shell("ulpgate baseline accept results.json --dry-run").output, says("2 refused"));
  }
  set_version("");
  must("ulpgate baseline update --filter equal" + rome);
  CHECK_THAT(changed_lines(), !says("\"id\""));
  CHECK_THAT(must("ulpgate run" + rome), says("not gated: 2 results"));
  must("ulpgate baseline update" + rome);
  commit("a second machine");

  // Its bits are those of the second, which are not the default.
  must("ulpgate baseline update --platform fleet --cpu EPYC");
  CHECK_THAT(changed_lines(), says("\"like\"") && !says("\"id\""));
  CHECK_THAT(must("ulpgate run --strict --platform fleet --cpu EPYC"), !says("not gated"));

  set_version("loss 3");
  const std::string bundle = run("ulpgate run --artifacts kept" + haswell).of("equal").bundle;
  CHECK(run("ulpgate repro --cpu native " + bundle).verdict("equal") == "regressed");
}

TEST_CASE("branches that change neighbouring lines, or add one file, merge") {
  const Repository project(gemm("a", 64) + "," + gemm("b", 65));
  project.must("ulpgate baseline update");
  project.commit("record");
  for (const std::string name : {"a", "b"}) {
    project.must("git checkout -q -b " + name + " main");
    project.set_library("backwards 1");
    project.write_cases(gemm("c", 10) + "," + gemm("d", 11), "cases/new.json");
    project.must("ulpgate baseline update --filter " + name + " --filter " +
                 (name == "a" ? "c" : "d"));
    project.commit(name);
  }
  project.must("git merge -q --no-edit a && ulpgate run --strict && ulpgate baseline update");
  CHECK(project.must("cat baselines/*/*.json | grep -c '\"id\"'") == "4\n");
  CHECK_THAT(project.must("ulpgate baseline diff main"), says("2 drift, 2 new"));
  CHECK_THAT(project.must("ulpgate baseline diff a...b~1"), says("1 drift, 1 new, 1 same"));
  CHECK(project.shell("ulpgate baseline diff nowhere").status == 2);
}

TEST_CASE("a kernel whose bits vary keeps its line") {
  const Repository project(matmul_case("m", R"("seeds": [1, 2, 3, 4])"));
  project.set_library("atomics 0.5");
  // Ten calls agree once in 500 times.
  for (int i = 0;
       i < 5 && project.shell("grep -c nondeterministic baselines/*/main.json").output != "4\n";
       ++i)
    project.must("rm -rf baselines && ulpgate baseline update");
  project.commit("record");
  for (int i = 0; i < 6; ++i)
    project.must(
        "ulpgate run --strict --json results.json && ulpgate baseline accept results.json && git "
        "diff --exit-code");
  project.set_library("atomics 0.5 loss 3");
  CHECK(project.run("ulpgate run").count(Verdict::regressed) == 4);
}

TEST_CASE("missing lines are those of the selection and the shard, and reach every report") {
  const Repository project(gemm("kept", 8) + "," + gemm("gone", 9));
  project.write_cases(gemm("other", 10), "cases/other.json");
  project.must("ulpgate baseline update && rm cases/other.json");
  project.write_cases(gemm("kept", 8));
  const std::string run = "ulpgate run --fail-on missing ";
  CHECK_THAT(project.shell(run + "cases/main.json").output,
             says("MISSING  gone:") && !says("other"));
  CHECK(project.shell(run + "--filter kept").status == 0);
  project.shell("for i in 1 2 3; do " + run + "--shard $i/3 --json kept/$i.json; done");
  const Ran merged = project.shell("ulpgate report kept --junit kept.xml --markdown kept.md");
  CHECK(merged.status == 1);
  CHECK_THAT(merged.output, says("1 same, 2 missing"));
  CHECK_THAT(project.read("kept.xml"), says(R"(<failure type="missing")"));
  CHECK_THAT(project.read("kept.md"), says("### Missing"));
  project.write(
      "ulpgate.json",
      R"({"plugins": "evolving.so", "defaults": {"backend": "evolving", "fail-on": ["missing"]}})");
  CHECK(project.shell("ulpgate run").status == 1);
  CHECK(project.shell("ulpgate run --fail-on none").status == 0);
  CHECK_THAT(project.shell("ulpgate run --fail-on mising").output,
             says(R"(did you mean "missing"?)"));
  CHECK_THAT(project.must("ulpgate run --baselines baselinez"),
             says("WARNING  there are no baselines in baselinez"));
  project.must("ulpgate baseline prune && ulpgate run");
}

TEST_CASE("each gate fails its own state, and its repro line too") {
  const Repository project(gemm("drifts", 64) + "," + gemm("edited", 8));
  project.must("ulpgate baseline update");
  project.set_library("backwards 1");
  project.write_cases(gemm("drifts", 64) + "," + gemm("edited", 9) + "," + gemm("added", 10));
  const std::map<std::string, std::string> cases_by_gate = {
      {"drift", "drifts"}, {"stale", "edited"}, {"new", "added"}};
  for (const auto& [gate, name] : cases_by_gate) {
    const Ran ran = project.run("ulpgate run --fail-on " + gate);
    CHECK(std::ranges::count(ran.results, "", &Result::repro) == 2);
    CHECK_THAT(ran.output, says("--fail-on " + gate + " fails the run"));
    CHECK(project.shell(ran.of(name).repro).status == 1);
  }
  project.must("ulpgate run --fail-on worse,missing,inconclusive,xpass");
}

TEST_CASE("what a back end lacks is listed, but neither stored nor counted") {
  const Repository project(cases);
  project.must("ulpgate baseline update");
  CHECK_THAT(project.must("cat baselines/*/main.json"), !says("lacked"));
  const Ran ran = project.run("ulpgate run --strict");
  CHECK(ran.status == 0);
  CHECK(ran.verdict("lacked") == "skip");
  CHECK_THAT(ran.output, says("baselines: 3 same\n") && says("OK  3 results") &&
                             says("unsupported, so not run: 1 on evolving") && !says("skip"));
  project.commit("a later commit");
  CHECK_THAT(project.must("ulpgate baseline accept results.json"),
             says("WARNING  these results are of commit"));
}

TEST_CASE("a line that a merge brings back gives way to the one that replaced it") {
  const std::string golden = matmul_case("a", R"("golden": true, "tolerance": {"atol": 1e-3})");
  const Repository project(golden);
  project.set_library("loss 4");
  project.must("ulpgate baseline update");
  project.commit("record");
  project.must("git checkout -q -b better");
  project.set_library("");
  project.must("ulpgate baseline update");
  project.commit("a gain");
  project.must("git checkout -q main");
  project.write_cases(golden + "," + gemm("b", 8));
  project.must("ulpgate baseline update");
  project.commit("a neighbour");
  project.must("git merge -q --no-edit better");
  REQUIRE(project.must("grep -c '\"id\":\"a:' baselines/*/main.json") == "2\n");
  CHECK(project.run("ulpgate run").change("a") == "same");
  project.set_library("loss 4");
  CHECK(project.run("ulpgate run").verdict("a") == "regressed");
}

TEST_CASE("renamed twins keep their own lines, and accept needs no cases to refuse a loss") {
  const std::string tf32 = R"("arithmetic": {"inputs": "tf32"})";
  const Repository project(matmul_case("b") + "," + matmul_case("a", tf32));
  project.must("ulpgate baseline update");
  project.write_cases(matmul_case("x") + "," + matmul_case("y", tf32));
  project.must("ulpgate run --strict --fail-on missing");
  project.set_library("loss 3");
  CHECK(project.run("ulpgate run").verdict("x") == "regressed");
  CHECK_THAT(project.shell("rm -r cases; ulpgate baseline accept results.json").output,
             says("refused  evolving") && says("x:f32"));
  project.must("cp results.json kept.json");
  const Ran replayed = project.run("ulpgate repro kept.json --filter x");
  CHECK(project.shell(replayed.of("x").repro).status == 1);
}

TEST_CASE("the lines of a case file outside cases/ are neither missing nor taken over") {
  const Repository project(gemm("inside", 8));
  project.write_cases(gemm("outside", 8), "extra/more.json");
  project.must(
      "ulpgate baseline update extra && ulpgate baseline update && ulpgate baseline prune");
  project.must(
      "ulpgate run --strict --fail-on missing && ulpgate run extra --strict --fail-on missing");
  CHECK(project.shell("rm -r extra; ulpgate run --fail-on missing").status == 1);
}

TEST_CASE("a diff shows each machine's reason, and a machine's record that is gone") {
  const Repository project(gemm("m", 64));
  const std::string update = "ulpgate baseline update --platform p --threads ";
  project.must(update + "1 && " + update + "2");
  project.commit("record");
  project.set_library("loss 3");
  project.must(update + "1 --accept-regressions --reason one && " + update +
               "2 --accept-regressions --reason two");
  CHECK_THAT(project.must("ulpgate baseline diff"), says("accepted: one; two"));
  project.set_library("");
  CHECK_THAT(project.must("rm -r baselines && " + update + "1 && ulpgate baseline diff"),
             says("1 gone, 1 same"));
}

TEST_CASE("a diff shows a best that was lost by recording anew") {
  const Repository project(gemm("m", 64));
  const std::string update = "ulpgate baseline update && ulpgate baseline diff";
  project.must("ulpgate baseline update");
  project.set_library("loss 1.4");
  project.must("ulpgate baseline update");
  project.commit("record");
  for (const std::string version : {"loss 1.4", "loss 1.5"}) {
    project.set_library(version);
    CHECK_THAT(project.must("git checkout -q baselines && " + update), !says("worse"));
    CHECK_THAT(project.must("rm -r baselines && " + update),
               says("1 worse") && says("its best error is no longer stored"));
  }
}

}  // namespace
}  // namespace ulpgate::test
