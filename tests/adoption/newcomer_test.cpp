// What a team does on its first afternoon, outside the checkout.
#include <fmt/format.h>

#include <pugixml.hpp>

#include "common/catch.h"
#include "common/project.h"

namespace ulpgate::test {
namespace {

std::string succeeding(const Project& project, const std::string& command) {
  const Ran ran = project.shell(command);
  INFO(command << "\n" << ran.output);
  REQUIRE(ran.status == 0);
  return ran.output;
}

TEST_CASE("an installation that was moved takes a project from init to a red JUnit file") {
  const Project home;
  const std::string build = shell_word(build_folder().string());
  succeeding(home, "cmake --install " + build + " --prefix first && mv first moved");
  CHECK_THAT(succeeding(home, "ldd moved/bin/ulpgate moved/lib/*.so moved/lib/ulpgate/onednn.so"),
             !says(source_folder().string()) && !says("not found"));
  succeeding(home, "moved/bin/ulpgate run --backend onednn --backend openblas --filter 'tails/*'");
  CHECK_THAT(succeeding(home, "cd moved/share/doc/ulpgate/licences && cat *sleef*/* *pugixml*/*"),
             says("Boost Software License") && says("Arseny Kapoulkine"));

  const std::string inside = "export PATH=$PWD/moved/bin:$PATH && cd mine && ";
  succeeding(home, "moved/bin/ulpgate init mine");
  home.write("mine/judged.cpp", R"(#include <ulpgate/judge.hpp>
    int main() {
      const std::vector<float> x = {-1, 2}, y = {0, 2};
      const ulpgate::embed::Request relu = {"relu", {{"x", x}}};
      return judge(relu, y).passed && !judge(relu, x).passed ? 0 : 1;
    })");
  home.write("mine/CMakeLists.txt", home.read("mine/CMakeLists.txt") + R"(
    add_executable(judged judged.cpp)
    target_link_libraries(judged ulpgate::judge)
    add_test(NAME judged COMMAND judged)
    ulpgate_add_plugin(tensor-cores CUDA_HOST EXCLUDE_FROM_ALL wmma.cu))");
  home.write("mine/wmma.cu", "#include <mma.h>\nusing namespace nvcuda::wmma;");
  succeeding(home, inside + "cmake -B build -G Ninja && cmake --build build");
  CHECK_THAT(succeeding(home, inside + "ctest --test-dir build"),
             says("ulpgate/softmax.json") && says("ulpgate/add_rmsnorm.json") &&
                 says("0 tests failed out of 3"));
  // To say this, the translator and its headers must have been found.
  CHECK_THAT(home.shell(inside + "cmake --build build -j 1 --target tensor-cores").output,
             says("wmma.cu:2:25: error: cuda-host does not support tensor cores (wmma)"));
  succeeding(home, inside + "ulpgate run && ulpgate baseline update && ulpgate run --strict");

  succeeding(home, inside + "sed -i 's/ - largest//' kernels.cpp && cmake --build build");
  CHECK(home.shell(inside + "ulpgate run --junit junit.xml").status == 1);
  pugi::xml_document junit;
  REQUIRE(junit.load_file(home.path("mine/junit.xml").c_str()));
  const std::string failure = junit.select_node("//failure").node().text().get();
  const Ran again = home.shell(inside + failure.substr(failure.find("\nrepro ") + 7));
  CHECK(again.status == 1);
  CHECK_THAT(again.output, says("FAIL  softmax/logits") && says("on large scores"));
}

TEST_CASE("init writes nothing if a file is in its way") {
  for (const std::string file : {"kernels.cpp", "cases"}) {
    const Project project;
    project.write(file, "mine");
    CHECK(project.shell("ulpgate init").status == 2);
    CHECK(project.read(file) == "mine");
    CHECK_FALSE(project.has("CMakeLists.txt"));
  }
}

TEST_CASE("the example passes, and its own op is judged by a formula") {
  const Project project;
  succeeding(project, fmt::format("cp -r {}/{{cases,baselines,ulpgate.json}} . && ln -s {} build",
                                  shell_word((source_folder() / "kernels/example").string()),
                                  shell_word((build_folder() / "kernels/example").string())));
  const Ran cpu = project.run("ulpgate run --backend example");
  CHECK(cpu.verdict("rope") == "pass");
  CHECK(cpu.count(Verdict::pass) == 4);
  CHECK(project.run("ulpgate run --backend example-emulated").count(Verdict::pass) == 3);
  succeeding(project, "sed -i 's/(-arange/(arange/' cases/example.json");
  CHECK(project.run("ulpgate run --backend example").verdict("rope") == "fail");
}

TEST_CASE("a plugin that cannot be loaded says why") {
  const Project project(matmul_case("one"));
  const std::map<std::string, std::string> sources = {
      {"does not export ulpgate_plugin_entry", "int other;"},
      {"built for ABI version 99, and this ulpgate has version 1",
       "struct { long size; int version; } it = {16, 99};"
       "void* ulpgate_plugin_entry(void) { return &it; }"},
      {"undefined symbol: absent",
       "void* absent(void); void* ulpgate_plugin_entry(void) { return absent(); }"},
      {"while it was loading",
       "__attribute__((constructor)) void load(void) { __builtin_trap(); }"}};
  for (const auto& [message, source] : sources) {
    project.write("bad.c", source);
    const Ran ran =
        project.shell("cc -shared -fPIC bad.c -o bad.so && ulpgate run --backend bad.so");
    CHECK(ran.status == 2);
    CHECK_THAT(ran.output, says("bad.so: not a usable plugin") && says(message));
  }
}

}  // namespace
}  // namespace ulpgate::test
