// What "tensor_core" allows, and what is said without it. The kernels here are loops over the
// model.
#include <random>
#include <ulpgate/matrix_unit_sum.hpp>

#include "common/catch.h"
#include "common/sample.h"

namespace ulpgate::test {
namespace {

enum class Data { normal, positive, cancelling, constant, lopsided };

struct Kernel {
  std::string gpu;
  int64_t part = INT32_MAX;  // terms after which a sum joins an f32 total
  bool shuffles = false;     // its blocks of 32 terms
};

std::string on(const std::string& gpu) { return R"({"tensor_core": ")" + gpu + R"("})"; }

class Product : public Sample {
 public:
  Product(DType type, int64_t depth, Data data, const std::string& arithmetic)
      : Sample(fmt::format(R"("op": "matmul", "attrs": {{"transpose_b": true}}, "arithmetic": {3},
            "inputs": {{"a": {{"shape": [4, {0}], "dtype": "{1}", "fill": {2}}},
                        "b": {{"shape": [6, {0}], "dtype": "{1}", "fill": {2}}}}})",
                           depth, name_of(type),
                           data == Data::normal     ? R"({"normal": [0, 1]})"
                           : data == Data::constant ? R"({"constant": 0.3})"
                                                    : R"({"uniform": [0, 1]})",
                           arithmetic)),
        type_(type),
        depth_(depth) {
    const Tensor& b = inputs.at("b");
    for (int64_t i = 0; data == Data::cancelling && i < b.count(); ++i) {
      const double value = i % depth < depth / 2 ? b.at(i) : -b.at(i);
      b.store(i, {&value, 1});
    }
    // Seven small terms take back what one large one adds.
    for (int64_t i = 0; data == Data::lopsided && i < b.count(); ++i) {
      const double value = b.at(i) < 0.125 ? 1 : -1 / 7.0;
      b.store(i, {&value, 1});
    }
  }

  Judged on(const Kernel& kernel, double factor = 1) const {
    Indices tiles = index_range(0, depth_ / 32);
    // NOLINTNEXTLINE(bugprone-random-generator-seed): a test is to be the same each time.
    if (kernel.shuffles) std::ranges::shuffle(tiles, std::minstd_rand(1));
    const auto line = [&](const char* name, int64_t number) {
      std::vector<float> values;
      for (const int64_t tile : tiles)
        std::ranges::copy(inputs.at(name).load(number * depth_ + tile * 32, 32),
                          std::back_inserter(values));
      return values;
    };
    std::vector<double> y;
    for (int64_t i = 0; i < 24; ++i) {
      const std::vector<float> a = line("a", i / 6);
      const std::vector<float> b = line("b", i % 6);
      float total = 0;
      for (int64_t k = 0; k < depth_; k += kernel.part) {
        const size_t count = std::min(kernel.part, depth_ - k);
        total += sdk::dot_on(*sdk::find_matrix_unit(kernel.gpu, type_), type_, {&a[k], count},
                             {&b[k], count});
      }
      y.push_back(total * factor);
    }
    return judged(y);
  }

 private:
  DType type_;
  int64_t depth_;
};

Arithmetic read(const std::string& text) { return read_arithmetic(JsonNode::parse(text, "test")); }

TEST_CASE("a unit passes under its declaration in any order of its blocks") {
  for (const auto& [gpu, type] : {std::pair("v100", DType::f16), std::pair("a100", DType::f32),
                                  std::pair("h100", DType::bf16), std::pair("ada", DType::f8e4m3),
                                  std::pair("mi300", DType::f32)}) {
    for (const Data data : {Data::normal, Data::positive, Data::cancelling, Data::constant}) {
      const Product product(type, 1024, data, on(gpu));
      for (const Kernel& kernel : {Kernel{gpu}, Kernel{gpu, 384, true}}) {
        const Judged judged = product.on(kernel);
        INFO(gpu << " " << static_cast<int>(data) << " " << judged.message);
        CHECK(judged.verdict == Verdict::pass);
      }
    }
  }
}

TEST_CASE("terms that lean to one sign may drift in any order") {
  const Product product(DType::f8e4m3, 8192, Data::lopsided, on("h100"));
  // As far as the sums themselves, which proves nothing either way.
  CHECK(product.on({"h100", 8192, true}).verdict == Verdict::inconclusive);
}

TEST_CASE("MI200 may flush an f16 subnormal, in a formula too") {
  for (const std::string formula : {"", R"j("formula": "y = 1 * (a @ b)",)j"}) {
    const auto verdict = [&](const std::string& gpu) {
      return Sample(R"("op": "matmul", )" + formula + R"("arithmetic": )" + on(gpu) +
                    R"(, "inputs": {
          "a": {"shape": [1, 2], "dtype": "f16", "values": [1, 3e-5]},
          "b": {"shape": [2, 1], "dtype": "f16", "values": [1, 100]}})")
          .judged({1})
          .verdict;
    };
    CHECK(verdict("mi200") == Verdict::pass);
    CHECK(verdict("mi300") == Verdict::fail);
  }
}

TEST_CASE("the witness follows 8,192 positive terms and as many negative ones") {
  for (const char* gpu : {"v100", "a100", "h100"}) {
    CHECK(Product(DType::f16, 16384, Data::cancelling, on(gpu)).on({gpu}).verdict == Verdict::pass);
  }
}

TEST_CASE("a declaration is as wide as its unit needs, and no wider") {
  const Product halves(DType::f16, 4096, Data::positive, on("h100"));
  CHECK(halves.on({"h100"}).verdict == Verdict::pass);
  CHECK(halves.on({"h100"}, 1 - 1e-4).verdict == Verdict::fail);
  CHECK(Product(DType::f16, 4096, Data::positive, on("mi300")).on({"h100"}).verdict ==
        Verdict::fail);
  CHECK(Product(DType::f32, 256, Data::positive, on("h100")).on({"h100"}, 1 - 1e-3).verdict ==
        Verdict::fail);
  // It has no TF32.
  CHECK(Product(DType::f32, 256, Data::normal, on("v100")).on({"a100"}).verdict == Verdict::fail);
}

TEST_CASE("a declaration does not loosen sums that are no products") {
  const auto deviation = [](const std::string& keys, const std::string& arithmetic) {
    const Expected y = Sample(keys + R"(, "arithmetic": )" + arithmetic).expected();
    return std::pair(y.deviation, y.error_bound);
  };
  for (const std::string keys :
       {R"("op": "reduce_sum", "inputs": {"x": {"shape": [999]}})",
        R"("op": "softmax", "inputs": {"x": {"shape": [99]}})",
        R"j("op": "f", "formula": "y = sum(x * x)", "inputs": {"x": {"shape": [99]}})j"})
    CHECK(deviation(keys, on("h100")) == deviation(keys, "{}"));
}

TEST_CASE("long fp8 sums are inconclusive, unless they are promoted") {
  const Judged stalled = Product(DType::f8e4m3, 16384, Data::positive, on("h100")).on({"h100"});
  CHECK(stalled.verdict == Verdict::inconclusive);
  CHECK_THAT(stalled.message, says("stalls") && says("promote_every"));
  const std::string promoting = R"({"tensor_core": "h100", "promote_every": 128})";
  const Product promoted(DType::f8e4m3, 4096, Data::positive, promoting);
  CHECK(promoted.on({"h100", 128}).verdict == Verdict::pass);
  CHECK(promoted.on({"h100"}).verdict == Verdict::fail);
}

TEST_CASE("a failure names the GPU that explains it") {
  for (const Data data : {Data::normal, Data::positive}) {
    CHECK_THAT(Product(DType::f32, 512, data, "{}").on({"a100"}).message,
               says("gives these values with a GPU's tensor cores") && says(on("a100")));
    CHECK_THAT(Product(DType::f8e4m3, 1024, data, "{}").on({"h100", 128}).message,
               says(R"({"tensor_core": "h100", "promote_every": 128})"));
  }
  CHECK_THAT(Product(DType::f32, 512, Data::positive, R"({"inputs": "tf32"})").on({"h100"}).message,
             says(R"("tensor_core": "h100")"));
  CHECK_THAT(Product(DType::f16, 4096, Data::positive, "{}").on({"v100"}).message,
             says(on("v100")));
  CHECK_THAT(Product(DType::f8e4m3, 1024, Data::positive, "{}").on({"ada", 1024, true}).message,
             says("looks like a GPU's tensor cores"));
}

TEST_CASE("a GPU is named in several ways, and declarations combine") {
  for (const auto& [architecture, gpu] :
       {std::pair("sm_70", "v100"), std::pair("sm_75", "a100"), std::pair("sm_86", "a100"),
        std::pair("sm_89", "ada"), std::pair("sm_90", "h100"), std::pair("sm_120", "b200"),
        std::pair("gfx942", "mi300")})
    CHECK(read(on(architecture)) == Arithmetic{.tensor_cores = {gpu}});
  CHECK(read(on("sm_61")) == Arithmetic());
  CHECK_THROWS_WITH(read(on("h10")), says("h100"));
  CHECK_THROWS_WITH(read(R"({"promote_every": 128})"), says("tensor_core"));
  const Arithmetic promoting = {.tensor_cores = {"h100"}, .promote_every = 128};
  CHECK(loosest(promoting, {}) == promoting);
  CHECK(describe(loosest(promoting, read(on("ada")))) == R"({"tensor_core": ["ada", "h100"]})");
  CHECK(read(describe(promoting)) == promoting);
  CHECK(looser(read(on("h100")), promoting));
}

}  // namespace
}  // namespace ulpgate::test
