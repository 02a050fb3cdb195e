#include <algorithm>
#include <random>

#include "common/catch.h"
#include "judge/findings.h"

namespace ulpgate::test {
namespace {

Findings findings_of(const std::vector<Verdict>& verdicts) {
  Findings findings;
  for (const Verdict verdict : verdicts) findings.add({Check::budget, verdict});
  return findings;
}

std::string verdict(const std::vector<Verdict>& verdicts,
                    const std::vector<Verdict>& expected = {}) {
  return name_of(findings_of(verdicts).verdict(expected));
}

// 0 is green, 1 is green but unchecked, 2 is red under --strict, and 3 is red.
int redness(Verdict verdict) {
  if (is_wrong(verdict) || verdict == Verdict::regressed) return 3;
  return verdict == Verdict::inconclusive ? 2 : verdict == Verdict::skip ? 1 : 0;
}

TEST_CASE("the gravest finding is the verdict") {
  CHECK(verdict({}) == "skip");
  CHECK(verdict({Verdict::pass, Verdict::pass}) == "pass");
  CHECK(verdict({Verdict::pass, Verdict::skip}) == "skip");
  CHECK(verdict({Verdict::inconclusive, Verdict::pass, Verdict::skip}) == "inconclusive");
  CHECK(verdict({Verdict::skip, Verdict::regressed}) == "regressed");
  CHECK(verdict({Verdict::fail, Verdict::skip, Verdict::pass}) == "fail");
  CHECK(verdict({Verdict::unstable, Verdict::fail}) == "fail");
  CHECK(verdict({Verdict::fail, Verdict::crash}) == "crash");
  CHECK(verdict({Verdict::timeout, Verdict::flaky}) == "flaky");
}

TEST_CASE("no later finding improves a verdict, and their order does not matter") {
  std::mt19937 random(11);
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<Verdict> verdicts;
    int worst = 0;
    for (int count = 1 + trial % 6; count > 0; --count) {
      verdicts.push_back(static_cast<Verdict>(random() % static_cast<int>(Verdict::xfail)));
      worst = std::max(worst, redness(verdicts.back()));
      CHECK(redness(findings_of(verdicts).verdict()) == worst);
    }
    const std::string in_order = verdict(verdicts);
    std::ranges::shuffle(verdicts, random);
    CHECK(verdict(verdicts) == in_order);
  }
}

TEST_CASE("a rule excuses only the verdict that it names, and never the harness or an open error") {
  CHECK(verdict({Verdict::fail}, {Verdict::fail}) == "xfail");
  CHECK(verdict({Verdict::fail, Verdict::crash}, {Verdict::fail}) == "crash");
  CHECK(verdict({Verdict::fail, Verdict::crash}, {Verdict::crash}) == "crash");
  CHECK(verdict({Verdict::fail, Verdict::crash}, {Verdict::fail, Verdict::crash}) == "xfail");
  CHECK(verdict({Verdict::fail, Verdict::flaky}, {Verdict::flaky}) == "xfail");
  CHECK(verdict({Verdict::pass}, {Verdict::fail}) == "xpass");
  CHECK(verdict({Verdict::skip}, {Verdict::fail}) == "skip");
  for (const auto kind : {CallFailure::Kind::harness_error, CallFailure::Kind::not_opened}) {
    Findings findings;
    findings.add(call_failure({kind}));
    CHECK(is_wrong(findings.verdict(std::vector{Verdict::fail, Verdict::crash})));
  }
}

}  // namespace
}  // namespace ulpgate::test
