#include <pugixml.hpp>

#include "common/catch.h"
#include "common/project.h"
#include "report/formats.h"

namespace ulpgate::test {
namespace {

Results results_of(
    const std::vector<Verdict>& verdicts, const std::string& text = "text",
    const std::function<void(std::vector<Result>&)>& edit = [](auto&) {}) {
  Results results;
  results.platforms["here"] = {"here", "mine", "1", "default", {{{"cpu", text}}, {}}};
  std::vector<Result> all;
  for (const Verdict verdict : verdicts) {
    Result& result = all.emplace_back();
    result.id = name_of(verdict);
    result.case_name = result.file = text;
    result.line = 7;
    result.platform = "here";
    result.verdict = verdict;
    result.message = {text};
  }
  edit(all);
  results.results = std::move(all);
  return results;
}

std::string query(const std::string& xml, const char* xpath) {
  pugi::xml_document document;
  REQUIRE(document.load_string(xml.c_str()));
  return pugi::xpath_query(xpath).evaluate_string(document);
}

TEST_CASE("JUnit is red exactly where the run is") {
  Results results = results_of({Verdict::pass, Verdict::fail, Verdict::regressed, Verdict::crash,
                                Verdict::skip, Verdict::xfail, Verdict::xpass});
  const char* counts = "concat(/*/@tests, /*/@failures, /*/@errors, /*/@skipped)";
  const char* elements =
      "concat(count(//testcase), count(//failure), count(//error), count(//skipped))";
  CHECK(query(render_junit(results), counts) == "7212");
  CHECK(query(render_junit(results), elements) == "7212");

  results.strict = true;
  CHECK_THAT(query(render_junit(results), "//*[@name='pass']/failure/@message"),
             says("baseline new"));

  results = results_of({Verdict::pass});
  results.interrupted = true;
  CHECK(query(render_junit(results), counts) == "2010");
}

TEST_CASE("users' text stays text") {
  const Results results = results_of({Verdict::fail}, "<b>]]>&`|%,:\n::x\x1b\xff\uFFFF");
  const std::string shown = "<b>]]>&`|%,:\\x0a::x\\x1b\uFFFD\uFFFD";
  CHECK(query(render_junit(results), "//failure/@message") == "fail: " + shown);
  CHECK(query(render_junit(results), "//property/@value") == shown);
  CHECK_THAT(render_markdown(results), says("\n        " + shown + "\n"));
  CHECK_THAT(render_html(results), !says("<b>"));
  const std::string annotation = render_annotations(results).at(0);
  CHECK_THAT(annotation, says("::error file=<b>]]>&`|%25%2C%3A\\x0a%3A%3Ax"));
  CHECK_THAT(annotation, !says("\n"));
}

TEST_CASE("JUnit has times, and no text that a parser would refuse") {
  const Results results = results_of({Verdict::pass, Verdict::fail}, "text", [](auto& all) {
    all[0].seconds = 0.25;
    all[1].seconds = 1;
    all[1].message = {std::string(20 << 20, 'x')};
  });
  const std::string xml = render_junit(results);
  CHECK(xml.size() < 100'000);
  CHECK(query(xml, "concat(/*/@time, ' ', //testcase/@time)") == "1.2500 0.2500");
}

TEST_CASE("Markdown tells failures of one cause once, and drift apart from worse") {
  const Results results =
      results_of({Verdict::fail, Verdict::fail, Verdict::fail, Verdict::pass, Verdict::pass},
                 "text", [](auto& all) {
                   all[0].message = {"12 of 64 values are outside", "worst  y[1] = 2"};
                   all[1].message = {"1,000 of 4,096 values are outside", "worst  y[0,7] = -inf"};
                   all[3].change = Change::drift;
                   all[4].change = Change::worse;
                 });
  CHECK_THAT(render_markdown(results),
             says("and 1 more like it") && !says("4,096") && says("        text\n") &&
                 says("shown\n\n    drift  pass") && says("failing\n\n    worse  pass"));
}

TEST_CASE("a flood of failures fits in a comment, and is one annotation a case") {
  const Results results =
      results_of(std::vector(500, Verdict::fail), std::string(9000, 'x'), [](auto& all) {
        for (size_t i = 0; i < 500; ++i) all[i].record.implementation = std::to_string(i);
      });
  CHECK(render_markdown(results).size() < 65536);
  CHECK_THAT(render_markdown(results), says("494 more not shown"));
  REQUIRE(render_annotations(results).size() == 1);
  CHECK_THAT(render_annotations(results)[0], says("499 more failures"));
}

TEST_CASE("a run writes every format, and annotates the case's line") {
  const Project project(matmul_case("good") + ",\n" + matmul_case("bad", planted("tf32_inputs")));
  const Ran ran = project.run(
      "GITHUB_WORKSPACE=$PWD ulpgate run \"$PWD/cases\" --backend faulty --annotations "
      "--junit out/junit.xml --html out/index.html --markdown out/summary.md");
  CHECK(ran.status == 1);
  CHECK_THAT(ran.output, says("\n::error file=cases/main.json,line=3,title=bad%3Af32"));
  CHECK_THAT(query(project.read("out/junit.xml"), "string(//failure)"),
             says("fingerprint  arch") && says("error  rms") && says(ran.of("bad").repro));
  CHECK_THAT(project.read("out/summary.md"), says("FAILED: 1 of 2 results"));
  CHECK_THAT(project.read("out/index.html"), says("FAILED: 1 of 2 results"));
}

TEST_CASE("a report overwrites neither an input nor another report") {
  const Project project(matmul_case("one"));
  const std::string cases = project.read("cases/main.json");
  CHECK(project.shell("ulpgate run cases/main.json --html ./cases/main.json").status == 2);
  CHECK(project.read("cases/main.json") == cases);
  CHECK_THAT(project.shell("ulpgate run --html a --junit ./a").output, says("would overwrite"));
}

TEST_CASE("list --ops shows inputs, attributes and defaults") {
  const Ran ran = Project().shell("ulpgate list --ops --filter matmul --filter gelu");
  CHECK_THAT(ran.output,
             says("matmul(a, b, [bias])\n") && says("none | tanh, default none") && !says("conv"));
}

}  // namespace
}  // namespace ulpgate::test
