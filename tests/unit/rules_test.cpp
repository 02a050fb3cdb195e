#include "common/catch.h"
#include "common/sample.h"
#include "platform/isa.h"
#include "support/error.h"

namespace ulpgate::test {
namespace {

TEST_CASE("versions compare by number") {
  CHECK(version_in_range("3.12.0", "==3.12"));
  CHECK(version_in_range("3.9.1", "<3.11"));
  CHECK(version_in_range("3.12.1", ">=3.11, <3.13"));
  CHECK_FALSE(version_in_range("3.13.0", ">=3.11,<3.13"));
  CHECK_FALSE(version_in_range("3.12.1", "==3.12"));
  CHECK_FALSE(version_in_range("3.12.1", "!=3.12.1"));
  CHECK_THROWS_AS(version_in_range("3", "~>3"), InputError);
}

TEST_CASE("rules apply from top to bottom, a later key replacing an earlier one whole") {
  const Sample sample(
      R"("op": "gelu", "inputs": {"x": {"shape": ["batch"]}}, "batch_sizes": [1, 12],
    "tolerance": {"atol": 1}, "platforms": [
      {"when": {"device": "gpu"}, "batch_sizes": 4, "tolerance": {"rtol": 1, "atol": 2}, "reason": "a"},
      {"when": {"gpu": ["sm_7*", "sm_8*"], "version": "<13.1"}, "tolerance": {"rtol": 3}, "reason": "b"},
      {"when": {"dtype": "f16"}, "skip": true, "reason": "c"}])");
  const auto on = [&](const std::string& device, const std::string& gpu) {
    return instances_on(
        sample.source,
        {"name", "cublas", "13.0.2", "default", {{{"device", device}, {"gpu", gpu}}, {}}});
  };
  CHECK(on("cpu", "").size() == 2);
  CHECK(describe(on("cpu", "")[0].settings->tolerance) == "rtol 0, atol 1");
  CHECK(describe(on("gpu", "sm_90")[0].settings->tolerance) == "rtol 1, atol 2");
  const std::vector<Instance> older = on("gpu", "sm_80");
  REQUIRE(older.size() == 1);
  CHECK(older[0].id() == "sample:f32:batch=4:seed=1");
  CHECK(describe(older[0].settings->tolerance) == "rtol 3, atol 0");
  CHECK(older[0].settings->rules == Words{"rule 1: a", "rule 2: b"});
  CHECK_FALSE(older[0].settings->skip_reason);
}

TEST_CASE("oneDNN's names for instruction sets are taken, in any case") {
  CHECK(canonical_isa("AVX512_CORE_BF16") == "avx512_bf16");
  CHECK(canonical_isa("AVX10_1_512") == canonical_isa("avx512_core_fp16"));
  CHECK(canonical_isa("avx10_1_512_amx") == "amx");
  CHECK(canonical_isa("AVX10_2_512_AMX_2") == "avx10_2_amx");
}

}  // namespace
}  // namespace ulpgate::test
