#include "call/other_data.h"

#include <set>

#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

OtherData change(const Sample& sample) {
  return make_other_data(instances_on(sample.source, {}).front(), sample.problem, sample.inputs);
}

std::vector<double> values_of(const Tensor& tensor) {
  return tensor.gather(index_range(0, tensor.count()));
}

std::vector<double> other_x(const std::string& x, const std::string& op = R"("op": "relu")") {
  const Sample sample(op + R"(, "inputs": {"x": )" + x + "}");
  change(sample);
  return values_of(sample.inputs.at("x"));
}

// Within the old range, if there was one, and with NaN and infinities as they were.
int64_t count_strays(const Tensor& old, const Tensor& now) {
  std::set<double> known;
  for (const double value : values_of(old)) {
    if (std::isfinite(value)) known.insert(value);
  }
  int64_t strays = 0;
  for (int64_t i = 0; i < now.count() && known.size() > 1; ++i) {
    const bool fits =
        std::isfinite(old.at(i))
            ? now.at(i) >= *known.begin() && now.at(i) <= *known.rbegin()
            : std::bit_cast<uint64_t>(now.at(i)) == std::bit_cast<uint64_t>(old.at(i));
    strays += fits ? 0 : 1;
  }
  return strays;
}

TEST_CASE("other data keeps the case's ranges, classes, masks and special values") {
  const Variety variety = {.dtypes = {DType::f32, DType::bf16, DType::f16}, .special_values = true};
  for (const std::string& op : op_names()) {
    for (uint64_t seed = 1; seed <= 5; ++seed) {
      CAPTURE(op, seed);
      const Sample sample(generated_case(*find_op(op), seed, variety));
      if (std::ranges::all_of(sample.inputs, [](auto& input) { return input.second.count() < 2; }))
        continue;
      const Tensors before = copy_of(sample.inputs);
      CHECK(change(sample) == OtherData::valid);
      CHECK(digest(sample.inputs) != digest(before));
      CHECK_NOTHROW(require_valid_inputs(instances_on(sample.source, {}).front(), sample.problem,
                                         sample.inputs));
      for (const auto& [name, now] : sample.inputs) {
        CAPTURE(name);
        if (name == "mask") CHECK(hash(now.bytes()) == hash(before.at(name).bytes()));
        if (name != "labels") CHECK(count_strays(before.at(name), now) == 0);
      }
    }
  }
}

TEST_CASE("a mean and a tied maximum move, and integers stay integers") {
  CHECK(other_x(R"({"values": [0, 8, 3, 7, 8]})") == std::vector{0.0, 1.0, 3.0, 0.0, 0.0});
}

TEST_CASE("a scalar, a constant and a single label change beside a tensor") {
  for (
      const char* keys :
      {R"("op": "mul", "inputs": {"a": {"shape": [9]}, "b": {"shape": [1]}})",
       R"("op": "layer_norm", "inputs": {"x": {"shape": [2, 9]}, "scale": {"shape": [9], "fill": {"constant": 1}}})",
       R"("op": "softmax_cross_entropy", "inputs": {"x": {"shape": [1, 9]}, "labels": {"values": [4]}})",
       R"("op": "softmax_cross_entropy", "inputs": {"x": {"shape": [1, 9]}, "labels": {"values": [0]}})"}) {
    const Sample sample(keys);
    const Hashes before = hashes_of(sample.inputs);
    change(sample);
    for (const auto& [name, bits] : hashes_of(sample.inputs)) CHECK(bits != before.at(name));
  }
}

TEST_CASE("a palindrome, a constant and a single value change too, within their domain") {
  CHECK(other_x(R"({"values": [1, 2, 1]})") == std::vector{1.0, 1.0, 1.0});
  CHECK(other_x(R"({"shape": [2], "fill": {"constant": 3}})") == std::vector{1.5, 1.5});
  const std::string single = R"({"shape": [], "fill": {"uniform": [1, 1.5]}})";
  const double drawn = other_x(single).at(0);
  CHECK((drawn >= 1 && drawn <= 1.5 &&
         drawn != Sample(R"("op": "relu", "inputs": {"x": )" + single + "}").inputs.at("x").at(0)));
  CHECK(change(Sample(R"("op": "relu", "inputs": {"x": {"values": [0, 0]}})")) == OtherData::none);
}

TEST_CASE("whole numbers that a case writes out for a plugin's own op may be offsets, and stay") {
  const std::string own = R"("op": "mine", "golden": true, "outputs": {"y": {"shape": [1]}})";
  CHECK(other_x(R"({"values": [0, 4, 9]})", own) == std::vector{0.0, 4.0, 9.0});
  CHECK(other_x(R"({"values": [0.5, 4, 9]})", own) == std::vector{0.25, 2.0, 4.5});
}

}  // namespace
}  // namespace ulpgate::test
