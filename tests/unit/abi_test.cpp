// What keeps released plugins safe: the padding, and the problems that they are never sent.
#include <set>
#include <ulpgate/call.hpp>

#include "call/unreadable.h"
#include "call/worker_kernel.h"
#include "common/catch.h"
#include "common/sample.h"
#include "worker/padding.h"

namespace ulpgate::test {
namespace {

TEST_CASE("no copy of one buffer's padding, and no sum of two, is the canary of an output") {
  for (const DType dtype : {DType::f64, DType::f32, DType::f16, DType::bf16}) {
    sdk::with_float_type(dtype, [&]<class T>(T) {
      const auto element = [&](int64_t slot, bool written, Padding padding = Padding::nans) {
        const BitPattern pattern = tensor_padding(dtype, slot, written, padding);
        return std::bit_cast<std::array<T, sizeof pattern / sizeof(T)>>(pattern)[0];
      };
      const auto bits = [](T value) { return std::bit_cast<std::array<char, sizeof(T)>>(value); };
      std::set<std::array<char, sizeof(T)>> all;
      for (int64_t slot = 0; slot < tensor_marks; ++slot) {
        const T negative = element(slot, true, Padding::numbers);
        for (const T each : {element(slot, false), element(slot, true), negative})
          CHECK(all.insert(bits(each)).second);
        CHECK(static_cast<double>(negative) < 0);
        CHECK(static_cast<double>(element(slot, false, Padding::numbers)) == huge_padding(dtype));
        T padding = element(slot, false);
        CHECK(std::isnan(static_cast<double>(padding)));
        const Tainted tainted =
            count_tainted(std::as_writable_bytes(std::span(&padding, 1)), dtype);
        CHECK((tainted.by_padding == 1 && tainted.by_poison == 0));
        const T canary = element(slot, true);
        CHECK(bits(T(padding + canary)) != bits(canary));
        CHECK(bits(T(canary + padding)) != bits(canary));
      }
    });
  }
}

TEST_CASE("the NaNs that kernels make are not taken for padding") {
  std::vector<uint16_t> nans = {0x7fc0, 0xffc0, 0x7fc1, 0x7fff, 0xffff, 0x7f80};
  CHECK(count_tainted(std::as_writable_bytes(std::span(nans)), DType::bf16).by_padding == 0);
  nans = {0x7e00, 0xfe00, 0x7e01, 0x7c01, 0x7fff, 0x7c00};
  CHECK(count_tainted(std::as_writable_bytes(std::span(nans)), DType::f16).by_padding == 0);
}

TEST_CASE("mixed types go only to a plugin that asks for each of them") {
  Problem problem =
      Sample(
          R"("op": "softmax_cross_entropy", "inputs": {"x": {"shape": [2, 3]}, "labels": {"shape": [2]}})")
          .problem;
  CHECK(unreadable_part(problem, {}).empty());
  problem.inputs.at("x").dtype = DType::i32;
  CHECK(unreadable_part(problem, {}) == "labels:i32");
  problem.inputs.at("x").dtype = DType::f16;
  Reply handshake = {0, {{"tensor_type", "i32"}, {"tensor_type", "f32"}}};
  CHECK(unreadable_part(problem, handshake) == "x:f16");
  handshake.facts.emplace_back("tensor_type", "f16");
  CHECK(unreadable_part(problem, handshake).empty());
}

TEST_CASE(
    "an attribute that is added later is unseen at its default, and otherwise must be asked for") {
  Op relu = *find_op("relu");
  relu.attributes = {real_attribute("slope", 0)};
  relu.attributes[0].added_later = true;
  const auto find = [&](const std::string&) { return &relu; };
  Problem problem = {"relu", DType::f32, {{"slope", 0.0}}};
  CHECK(without_later_defaults(relu, problem.attributes).empty());
  CHECK(unreadable_part(problem, {}, find).empty());
  problem.attributes["slope"] = 0.1;
  CHECK(without_later_defaults(relu, problem.attributes).size() == 1);
  CHECK(unreadable_part(problem, {}, find) == "relu.slope");
  CHECK(unreadable_part(problem, {0, {{"attribute", "relu.slope"}}}, find).empty());
}

TEST_CASE("the SDK declines a type that it does not know") {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): its device is never read.
  ulpgate_tensor tensor = {};
  tensor.name = "x";
  for (const DLDataType type :
       {DLDataType{kDLInt, 16, 1}, DLDataType{kDLComplex, 64, 1}, DLDataType{kDLFloat, 8, 1}}) {
    tensor.tensor.dtype = type;
    CHECK_THROWS_AS(sdk::TensorView(tensor).type(), sdk::Unsupported);
  }
}

}  // namespace
}  // namespace ulpgate::test
