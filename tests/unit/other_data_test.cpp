#include "call/other_data.h"

#include <set>

#include "cases/generate.h"
#include "common/catch.h"
#include "common/sample.h"
#include "tensor/digest.h"

namespace ulpgate::test {
namespace {

bool change(const Sample& sample) {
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

TEST_CASE("other data has only the case's own values, and its masks and special values in place") {
  const Variety variety = {.dtypes = {DType::f32, DType::bf16, DType::f16}, .special_values = true};
  for (const std::string& op : op_names()) {
    for (uint64_t seed = 1; seed <= 5; ++seed) {
      CAPTURE(op, seed);
      const Sample sample(generated_case(*find_op(op), seed, variety));
      if (std::ranges::all_of(sample.inputs, [](auto& input) { return input.second.count() < 2; }))
        continue;
      const Tensors before = copy_of(sample.inputs);
      CHECK(change(sample));
      CHECK(digest(sample.inputs) != digest(before));
      int64_t strays = 0;
      for (const auto& [name, now] : sample.inputs) {
        const Tensor& old = before.at(name);
        std::set<double> known;
        for (const double value : values_of(old))
          known.insert(std::isnan(value) ? INFINITY : value);
        for (int64_t i = 0; i < now.count(); ++i) {
          const bool stays = name == "mask" || !std::isfinite(old.at(i));
          strays +=
              (stays ? std::bit_cast<uint64_t>(now.at(i)) == std::bit_cast<uint64_t>(old.at(i))
                     : known.contains(now.at(i)))
                  ? 0
                  : 1;
        }
      }
      CHECK(strays == 0);
    }
  }
}

TEST_CASE("a palindrome, a constant and a single value change too, within their domain") {
  CHECK(other_x(R"({"values": [1, 2, 1]})") == std::vector{1.0, 1.0, 1.0});
  CHECK(other_x(R"({"shape": [2], "fill": {"constant": 3}})") == std::vector{1.5, 1.5});
  const std::string single = R"({"shape": [], "fill": {"uniform": [1, 1.5]}})";
  const double drawn = other_x(single).at(0);
  CHECK((drawn >= 1 && drawn <= 1.5 &&
         drawn != Sample(R"("op": "relu", "inputs": {"x": )" + single + "}").inputs.at("x").at(0)));
  CHECK_FALSE(change(Sample(R"("op": "relu", "inputs": {"x": {"values": [0, 0]}})")));
}

TEST_CASE("whole numbers that a case writes out for a plugin's own op may be offsets, and stay") {
  const std::string own = R"("op": "mine", "golden": true, "outputs": {"y": {"shape": [1]}})";
  CHECK(other_x(R"({"values": [0, 4, 9]})", own) == std::vector{0.0, 4.0, 9.0});
  CHECK(other_x(R"({"values": [0.5, 4, 9]})", own) == std::vector{0.5, 4.0, 0.5});
}

}  // namespace
}  // namespace ulpgate::test
