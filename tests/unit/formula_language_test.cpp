// tests/formula/numpy_test.py checks the values. These are the errors, the limits and the digest.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <random>

#include "common/catch.h"
#include "common/sample.h"
#include "formula/parse.h"

namespace ulpgate::test {
namespace {

Sample sample_of(const std::string& formula, const std::string& keys = R"("seeds": 1)") {
  return Sample(
      fmt::format(R"("op": "mine", "formula": {}, "attrs": {{"eps": 0.5, "mode": "tanh"}}, {},
      "inputs": {{"x": {{"shape": [4, 8]}}, "weight": {{"shape": [5]}},
                  "at": {{"values": [0, -4, 4], "dtype": "i32"}}}})",
                  json_line(formula), keys));
}

TEST_CASE("an error gives the line, the column and the cause") {
  const std::map<std::string, std::string> errors = {
      {"h = x\ny = h * weight",
       "line 2, column 7: * of [4,8], [5]: [4,8] and [5] do not broadcast"},
      {"y = x @ x", "column 7: @ of [4,8], [4,8]: the inner dimensions differ"},
      {"y = x * wieght", R"(column 9: unknown name "wieght"; did you mean "weight"?)"},
      {"y = rsqt(x)", R"(unknown function "rsqt"; did you mean "rsqrt"?)"},
      {"y = sum(x, keepdim=True)", R"(did you mean "keepdims"?)"},
      {"y = sum(x, axis=2)", "sum of [4,8]: there is no axis 2 at rank 2"},
      {"y = h\nh = x", R"("h" is used before it is assigned)"},
      {"y = x[4]", "the index 4 is out of range for axis 0 of x [4,8]"},
      {"y = x[weight]", R"(weight is real; give it "dtype": "i32")"},
      {"y = x[x > 0]", "where(mask, a, b)"},
      {"y = x[:, :, 0]", "there are 3 indices for 2 axes"},
      {"y = reshape(x, (5, -1))", "32 values do not fill the shape [5,-1]"},
      {"y = x[:, :x.shape[1] / 2]",
       "expected an integer (as from //) that no input affects, found the number 4"},
      {"y = gelu(x, approximate='tan')", R"(did you mean "tanh"?)"},
      {"y = cast(x, 'fp8')", "unknown type"},
      {"y = np.exp(x)", "as in exp(x, ...)"},
      {"y = x ^ 2", "a power is written **"},
      {"y = x − 1", "a formula is ASCII"},
      {"y = x if eps else 0", "write where(condition, a, b)"},
      {"y = 0 < x < 1", "comparisons do not chain"},
      {"y = x > 0 & x < 1", "comparisons do not chain"},
      {"y = exp(x\nz = 1", "that closes line 1, column 5"},
      {"y = 1e-5f", "is no number"},
      {"import numpy", "its functions need no import"},
      {"x * 2", R"(expected "=" after "x")"},
      {"# nothing", "expected an assignment"},
      {"z = x", R"(it assigns no y; name its results in "outputs")"},
      {"y = mode", "the output y: expected a tensor or a number"},
      {"a, b, y = x.shape", "there are 3 names for 2 values"},
  };
  for (const auto& [formula, message] : errors)
    CHECK_THROWS_WITH(sample_of(formula), says(message));
}

TEST_CASE("an index out of range is named, with the tensor that holds it") {
  CHECK_THROWS_WITH(sample_of("y = x[at]").expected(),
                    says("line 1, column 6: the index 4 in at is out of range for axis 0 of x"));
  CHECK_THROWS_WITH(sample_of("y = softmax_cross_entropy(x[:3], at)").expected(),
                    says("the index -4 in at is out of range for the classes"));
  CHECK(sample_of("y = x[0, at]").expected().value.size() == 3);
}

TEST_CASE("may_round takes the names that the problem has") {
  const auto rounding = [](const std::string& name) {
    return fmt::format(R"("arithmetic": {{"may_round": {{"{}": "bf16"}}}})", name);
  };
  for (const char* name : {"h", "x", "partial_sums", "normalized"})
    CHECK_NOTHROW(sample_of("h = x @ x.T\ny = rms_norm(h, 1)", rounding(name)));
  CHECK_THROWS_WITH(sample_of("hidden = x\ny = hidden", rounding("hiden")), says(R"("hidden"?)"));
  CHECK_THROWS_WITH(sample_of("y = x", rounding("scores")), says("unknown value"));
}

TEST_CASE("a formula as people type it has the digest and the values of a clean one") {
  const Sample clean = sample_of("h = x + 1000\ny = gelu(h * 0.5, approximate='tanh')");
  for (const char* typed :
       {"  h=(x+1_000) # shifted — once\r\n\r\n\ty = gelu(h * .5,\r\n approximate=\"tanh\",)\r\n",
        "h = x + \\\n 1000; y = gelu((h) * 5e-1, approximate = 'tanh')"}) {
    CHECK(canonical_key(sample_of(typed).problem) == canonical_key(clean.problem));
    CHECK(sample_of(typed).expected().value == clean.expected().value);
  }
  CHECK(parse_formula({"y = (a + b) * c"}).digest != parse_formula({"y = a + b * c"}).digest);
  // Baselines hold it.
  CHECK(parse_formula({"h = -x[1:, None].T", "y = sum(h ** 2, axis=(0, 1)) / 0.5"}).digest ==
        "9ba7cf7f97ddcc84");
}

TEST_CASE("a formula of 30,000 operations is computed") {
  std::string lines = "y = x\n";
  for (int i = 0; i < 10'000; ++i) lines += "y = y + 1\n";
  lines += "y = y";
  for (int i = 0; i < 10'000; ++i) lines += " - 1 * 1";
  const Sample sample = sample_of(lines);
  CHECK(std::abs(sample.expected().value[5] - sample.inputs.at("x").at(5)) < 1e-9);
}

TEST_CASE("a formula past a limit is refused") {
  const auto repeated = [](const std::string& text, size_t count) {
    return join(Words(count, text), "");
  };
  CHECK_THROWS_WITH(sample_of("y = x" + repeated("+x", most_terms / 2)), says("limit of 500,000"));
  for (const char* opening : {"(", "-", "exp(", "x[", "2**"})
    CHECK_THROWS_WITH(sample_of("y = " + repeated(opening, 100'000)), says("limit of 200"));
  CHECK_THROWS_WITH(sample_of("a = arange(2**20)\ny = sum(a[:, None] * a)"), says("limit of 2^36"));
  CHECK_THROWS_WITH(sample_of("y = sort(arange(2**33))[0]"), says("limit of 2^31"));
  CHECK_THROWS_WITH(sample_of("t = (1,)\n" + repeated("t = t + t\n", 40) + "y = x"),
                    says("limit of 10,000"));
}

TEST_CASE("a garbled formula is computed or refused") {
  const Words pieces = split(
      "x weight at eps y 0 1 -1 2 0.5 inf None ... ( ) [ ] , : = + - * / // % ** @ < == & ~ .T "
      ".shape "
      "sum( max( sort( where( reshape( arange( stack([ softmax( cast( 'i8' axis= tril( repeat(",
      ' ');
  const Words sound = {
      "y = sum( x [ : , 1 : ] * eps , axis= -1 ) + at [ 0 ]",
      "y = where( x < 0 , softmax( x ) , sort( x .T ) .T ) @ reshape( x , ( -1 , 2 * 2 ) )",
      "y = stack([ tril( x ) [ None , ... ] , repeat( cast( x , 'i8' ) [ None ] , 1 , 0 ) ] )"};
  std::mt19937 random(1);
  int computed = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    Words words = split(sound[trial % sound.size()], ' ');
    for (int edits = 1 + trial % 2; edits > 0; --edits)
      words[2 + random() % (words.size() - 2)] = pieces[random() % pieces.size()];
    try {
      sample_of(join(words, " ")).expected();
      ++computed;
    } catch (const InputError& error) {
      CHECK_THAT(error.what(), says("formula line 1, column") || says("the output y"));
    }
  }
  CHECK(computed > 30);
}

}  // namespace
}  // namespace ulpgate::test
