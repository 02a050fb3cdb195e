// Each type's conversions, on all of its bit patterns, against its definition and MPFR's rounding.
#include <mpfr.h>

#include <cstring>
#include <set>

#include "common/catch.h"
#include "tensor/fill.h"
#include "tensor/npy.h"

namespace ulpgate::test {
namespace {

// As the OCP's and ONNX's specifications give them, and not as our table does.
struct Definition {
  std::string name;
  int exponent_bits;
  int fraction_bits;
  int bias;
  std::set<uint64_t> nans = {};  // of a type without infinities
  bool ieee = false;
  bool is_signed = true;

  uint64_t patterns() const {
    return uint64_t{is_signed ? 2U : 1U} << (exponent_bits + fraction_bits);
  }

  double value(uint64_t bits) const {
    const int fraction = static_cast<int>(bits % (1 << fraction_bits));
    const int exponent = static_cast<int>((bits >> fraction_bits) % (1 << exponent_bits));
    const double sign = bits >> (exponent_bits + fraction_bits) != 0 ? -1 : 1;
    if (nans.contains(bits)) return NAN;
    if (ieee && exponent == (1 << exponent_bits) - 1) return fraction == 0 ? sign * INFINITY : NAN;
    const bool subnormal = exponent == 0 && is_signed;
    return sign * std::ldexp(fraction + (subnormal ? 0 : 1 << fraction_bits),
                             exponent + (subnormal ? 1 : 0) - bias - fraction_bits);
  }

  // To nearest even, with subnormals and no upper limit.
  double rounded(double value) const {
    const mpfr_exp_t usual = mpfr_get_emin();
    mpfr_t number;
    mpfr_init2(number, fraction_bits + 1);
    int inexact = mpfr_set_d(number, value, MPFR_RNDN);
    mpfr_set_emin(2 - bias - fraction_bits - (is_signed ? 0 : 1));
    inexact = mpfr_check_range(number, inexact, MPFR_RNDN);
    mpfr_subnormalize(number, inexact, MPFR_RNDN);
    const double result = mpfr_get_d(number, MPFR_RNDN);
    mpfr_set_emin(usual);
    mpfr_clear(number);
    return result;
  }
};

const std::vector<Definition> floats = {{"f16", 5, 10, 15, {}, true},
                                        {"bf16", 8, 7, 127, {}, true},
                                        {"f8e4m3", 4, 3, 7, {0x7f, 0xff}},
                                        {"f8e5m2", 5, 2, 15, {}, true},
                                        {"f8e4m3fnuz", 4, 3, 8, {0x80}},
                                        {"f8e5m2fnuz", 5, 2, 16, {0x80}},
                                        {"f8e8m0", 8, 0, 127, {0xff}, false, false},
                                        {"f4e2m1", 2, 1, 1}};

bool same(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

TEST_CASE("every bit pattern of a narrow float has its value, and comes back from it") {
  for (const Definition& definition : floats) {
    const DType dtype = type_named(definition.name);
    const TypeInfo& type = info_of(dtype);
    const Tensor element(dtype, {});
    std::set<double> finite;
    for (uint64_t bits = 0; bits < definition.patterns(); ++bits) {
      const double value = definition.value(bits);
      std::memcpy(element.bytes().data(), &bits, element.bytes().size());
      const bool right = same(decode(type, bits), value) && same(element.at(0), value) &&
                         (std::isnan(value) ? std::isnan(definition.value(encode(type, value)))
                                            : encode(type, value) == bits);
      if (!right) FAIL(definition.name << " " << bits);
      if (std::isfinite(value)) finite.insert(value);
    }
    CHECK((*finite.begin() == type.lowest && *finite.rbegin() == type.largest));
  }
}

TEST_CASE("each midpoint, and its neighbours, round as MPFR rounds them") {
  for (const Definition& definition : floats) {
    const DType dtype = type_named(definition.name);
    const TypeInfo& type = info_of(dtype);
    int64_t checked = 0;
    for (uint64_t bits = 0; bits + 1 < definition.patterns(); ++bits) {
      const double middle = (definition.value(bits) + definition.value(bits + 1)) / 2;
      if (!std::isfinite(middle) ||
          std::abs(definition.value(bits + 1)) < std::abs(definition.value(bits)))
        continue;
      for (const double value :
           {std::nextafter(middle, 0.0), middle, std::nextafter(middle, 2 * middle)}) {
        const double wanted = definition.rounded(value);
        if (definition.value(encode(type, value)) != wanted || round_to(dtype, value) != wanted ||
            Tensor::of(dtype, {}, std::vector{value}).at(0) != wanted)
          FAIL(definition.name << " " << value);
        ++checked;
      }
    }
    CHECK(checked >= 42);
  }
}

TEST_CASE("16-bit floats overflow to infinity, and narrower ones saturate") {
  CHECK(decode(info_of(DType::f16), encode(info_of(DType::f16), 65519.9)) == 65504);
  CHECK(decode(info_of(DType::f16), encode(info_of(DType::f16), -65520)) == -INFINITY);
  CHECK(decode(info_of(DType::f32), encode(info_of(DType::f32), 0.1)) == 0.1F);
  CHECK(round_to(DType::f8e4m3, 1e9) == 448);
  CHECK(round_to(DType::f8e4m3, -INFINITY) == -448);
  CHECK(round_to(DType::f8e5m2, 1e9) == 57344);
  CHECK(round_to(DType::f8e5m2, INFINITY) == INFINITY);
  CHECK(round_to(DType::f8e4m3fnuz, -250) == -240);
  CHECK(same(round_to(DType::f8e4m3fnuz, -1e-9), 0.0));
  CHECK(round_to(DType::f8e8m0, 0) == 0x1p-127);
  CHECK(round_to(DType::f4e2m1, 7) == 6);
}

TEST_CASE("every narrow integer has its value, and ties go to even") {
  for (const auto& [name, lowest, largest] : {std::tuple("i8", -128, 127),
                                              {"u8", 0, 255},
                                              {"i4", -8, 7},
                                              {"u4", 0, 15},
                                              {"bool", 0, 1}}) {
    const DType dtype = type_named(name);
    const TypeInfo& type = info_of(dtype);
    for (int value = lowest; value <= largest; ++value) {
      const auto bits = static_cast<uint64_t>(value & ((1 << type.bits) - 1));
      const int even = std::min(value + (value & 1), largest);
      if (encode(type, value) != bits || decode(type, bits) != value ||
          Tensor::of(dtype, {}, std::vector{value + 0.5}).at(0) != even)
        FAIL(name << " " << value);
    }
    CHECK((round_to(dtype, -1e30) == lowest && round_to(dtype, INFINITY) == largest));
  }
  CHECK(round_to(DType::i32, -2147483648.0) == -2147483648.0);
  CHECK(round_to(DType::i32, 3e9) == 2147483647);
  CHECK(round_to(DType::i64, -0x1p53) == -0x1p53);
}

TEST_CASE("four-bit values are packed as in ONNX") {
  const Tensor values = Tensor::of(DType::i4, {3}, std::vector{1.0, -2.0, 7.0});
  std::array<std::byte, 2> packed = {};
  scatter(values, {1}, packed.data());
  CHECK(packed == std::array{std::byte{0xe1}, std::byte{0x07}});
  const Tensor back(DType::i4, {2});
  gather(packed.data(), {2}, back);
  CHECK(back.load(0, 2) == std::vector{1.0, 7.0});
}

TEST_CASE("every type has its own name and DLPack code, and reads back from a file") {
  std::set<std::pair<int, int>> codes;
  for (const DType dtype : sdk::all_types()) {
    CAPTURE(name_of(dtype));
    CHECK(type_named(name_of(dtype)) == dtype);
    CHECK(codes.emplace(info_of(dtype).code, info_of(dtype).bits).second);
    const Tensor tensor(dtype, {5, 9});
    fill_tensor(tensor, {Fill::Kind::special, 0.3}, 1, "x");
    const Tensor read = parse_npy(to_npy(tensor), dtype);
    CHECK((read.dtype() == dtype && std::ranges::equal(read.bytes(), tensor.bytes())));
  }
  CHECK(name_of(DType::boolean) == "bool");
}

}  // namespace
}  // namespace ulpgate::test
