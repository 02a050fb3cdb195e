#include "tensor/npy.h"

#include "common/catch.h"
#include "problem/case_rng.h"
#include "support/error.h"
#include "tensor/digest.h"
#include "tensor/fill.h"

namespace ulpgate::test {
namespace {

using namespace std::string_literals;

std::string npy(const std::string& descr, const std::string& shape, const std::string& data,
                bool fortran = false, char version = 1) {
  const std::string dict = "{'descr': " + descr +
                           ", 'fortran_order': " + (fortran ? "True" : "False") +
                           ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(dict.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + dict + data;
}

std::vector<double> values(const std::string& content) {
  const Tensor tensor = parse_npy(content);
  return tensor.gather(index_range(0, tensor.count()));
}

TEST_CASE("what NumPy writes is read") {
  using Values = std::vector<double>;
  for (const char version : {1, 2, 3})
    CHECK(values(npy("'<f4'", "()", "\0\0\xc0\x3f"s, false, version)) == Values{1.5});
  CHECK(values(npy("'>f8'", "(1,)", "\x3f\xf8\0\0\0\0\0\0"s)) == Values{1.5});
  CHECK(values(npy("'<f2'", "(1,)", "\0\x3e"s)) == Values{1.5});
  CHECK(values(npy("'<V2'", "(1,)", "\xc0\x3f")) == Values{1.5});
  CHECK(values(npy("'|V2'", "(1,)", "\xc0\x3f")) == Values{1.5});
  CHECK(values(npy("'<i8'", "(1,)", std::string(8, '\xff'))) == Values{-1});
  CHECK(values(npy("'|i1'", "(2, 3)", "\1\2\3\4\5\6", true)) == Values{1, 3, 5, 2, 4, 6});
  CHECK(parse_npy(npy("'<f4'", "(3, 0)", "")).shape() == Shape{3, 0});
}

TEST_CASE("what cannot be read is refused with its cause") {
  CHECK_THROWS_WITH(parse_npy(npy("'<f4'", "(2,)", "1234567")), says("cut short"));
  CHECK_THROWS_WITH(parse_npy(npy("'<f4'", "(2,)", "").substr(0, 30)), says("cut short"));
  CHECK_THROWS_WITH(parse_npy(npy("'|O'", "(2,)", "")), says("pickled"));
  CHECK_THROWS_WITH(parse_npy(npy("'<c8'", "(0,)", "")), says("not supported"));
  CHECK_THROWS_WITH(parse_npy(npy("[('a', '<f4')]", "(0,)", "")), says("structured"));
  CHECK_THROWS_WITH(parse_npy(npy("'<f4'", "(4294967296, 4294967296)", "")),
                    says("over the limit"));
  CHECK_THROWS_WITH(parse_npy("PK\3\4"), says(".npz"));
}

TEST_CASE("any tensor reads back bit for bit, and a damaged file is read or refused") {
  CaseRng rng(1);
  int64_t refused = 0;
  for (int round = 0; round < 2000; ++round) {
    const Tensor tensor(rng.pick<DType>({DType::f64, DType::f32, DType::f16, DType::bf16}),
                        rng.shape(rng.between(0, 4), 20));
    fill_tensor(tensor, {Fill::Kind::special, 0.3}, round, "x");
    std::string content = to_npy(tensor);
    const Tensor read = parse_npy(content);
    REQUIRE((read.shape() == tensor.shape() && read.dtype() == tensor.dtype() &&
             hash(read.bytes()) == hash(tensor.bytes())));
    content[rng.between(0, 63)] = static_cast<char>(rng.between(0, 255));
    try {
      parse_npy(content);
    } catch (const InputError&) {
      ++refused;
    }
  }
  CHECK(refused > 1000);
}

}  // namespace
}  // namespace ulpgate::test
