#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

struct Sharded : Project {
  Sharded()
      : Project(matmul_case("good", R"("seeds": [1, 2, 3, 4, 5, 6, 7, 8])") + "," +
                matmul_case("bad", planted("tf32_inputs"))) {
    shell(
        "for i in 1 2 3; do ulpgate run --backend faulty --shard $i/3 --json shards/$i.json; done");
  }

  std::string refusal(const std::string& command) const {
    const Ran ran = shell(command);
    CHECK(ran.status == 2);
    return ran.output;
  }
};

TEST_CASE_METHOD(Sharded, "merged shards equal one run, in any order") {
  shell("ulpgate run --backend faulty --json whole.json");
  CHECK(run("ulpgate report whole.json").results.size() == 9);
  const std::string without_times = R"(grep -v '^"seconds"' results.json)";
  const std::string whole = shell(without_times).output;
  CHECK(run("ulpgate report shards/{3,1,2}.json").status == 1);
  CHECK(shell(without_times).output == whole);
}

TEST_CASE_METHOD(Sharded, "what is missing, repeated or cut short is an error") {
  CHECK_THAT(refusal("ulpgate report shards/{1,3}.json"), says("shard 2/3 is missing"));
  CHECK_THAT(refusal("ulpgate report shards shards/2.json"), says("shard 2/3 is in both"));
  shell("ulpgate run --backend faulty --json whole.json");
  CHECK_THAT(refusal("ulpgate report shards whole.json"), says("is one of 3 shards"));
  CHECK_THAT(refusal("ulpgate report whole.json whole.json"), says("seed=1 is in both"));
  shell("ulpgate run --backend faulty --platform other --shard 1/2 --json other.json");
  CHECK_THAT(refusal("ulpgate report shards other.json"), says("other: shard 2/2 is missing"));
  shell("ulpgate run --backend faulty --platform other --strict --json strict.json");
  CHECK_THAT(refusal("ulpgate report shards strict.json"), says("--strict"));
  shell(R"(sed -i 's/"interrupted":false/"interrupted":true/' shards/2.json)");
  CHECK_THAT(refusal("ulpgate report shards"), says("interrupted"));
}

TEST_CASE("a hunt that found nothing is green") {
  const Project project(matmul_case("one"));
  REQUIRE(project.run("ulpgate hunt --backend faulty --seeds 2").status == 0);
  CHECK(project.shell("ulpgate report results.json --junit junit.xml").status == 0);
  CHECK_THAT(project.read("junit.xml"), says(R"(tests="1" failures="0" errors="0")"));
}

TEST_CASE("machines that share a platform's name keep their own fingerprints") {
  const Project project(matmul_case("one"));
  project.shell(R"(ulpgate run --backend faulty --platform ci --json a.json
                   sed 's/"cpu":"/&Other /' a.json > b.json)");
  const Ran ran = project.run("ulpgate report a.json b.json");
  CHECK(ran.status == 0);
  CHECK_THAT(read_results(project.path("results.json")).platforms.at("ci#2").fingerprint.get("cpu"),
             says("Other"));
}

}  // namespace
}  // namespace ulpgate::test
