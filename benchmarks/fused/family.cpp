#include "family.h"

#include <iterator>
#include <sstream>

namespace ulpgate::fused {
namespace {

const std::string narrow_prefix = "narrow:";

Array load(const sdk::TensorView& tensor, int64_t first, int64_t count) {
  const int64_t width = tensor.shape().back();
  const bool is_float = sdk::is_plain_float(tensor.type());
  const Type through = is_float && uses("bf16_inputs") ? Type::bf16 : Type::f32;
  Array values = tabulate(count / width, width, [&](int64_t row, int64_t column) {
    return round_as(through, tensor.get(first + row * width + column));
  });
  if (is_float && uses("eager")) values.type = tensor.type();
  return values;
}

float toward_zero(const sdk::TypeInfo& type, float value) {
  if (type.is_integer()) return std::trunc(value);
  const uint64_t nearest = sdk::encode(type, value);
  const bool went_up = std::abs(sdk::decode(type, nearest)) > std::abs(value);
  return sdk::decode(type, nearest - (went_up ? 1 : 0));
}

}  // namespace

Array Work::operator[](const std::string& input) const {
  return load(call_.input(input), 0, call_.input(input).count());
}

Array Work::slice(const std::string& input, int64_t index) const {
  const int64_t count = size(input, 1) * size(input, 2);
  return load(call_.input(input), index * count, count);
}

void Work::store(const std::string& output, const Array& values, int64_t slice) const {
  const sdk::TensorView tensor = call_.output(output);
  std::vector<float> stored = values.values;
  const int64_t count = std::ssize(stored);
  if (uses("one_wrong_value") && slice == 0 && count > 1) stored[count / 2] = stored[count / 2 - 1];
  if (uses("zeroed_tail")) std::fill(stored.begin() + count / 4 * 4, stored.end(), 0);
  const bool truncates = uses("truncated_output");
  const Type through = uses("f16_output") ? Type::f16 : Type::f32;
  for (int64_t i = 0; i < count; ++i) {
    const float value = round_as(through, stored[i]);
    tensor.set(slice * count + i,
               truncates ? toward_zero(sdk::info_of(tensor.type()), value) : value);
  }
}

std::map<std::string, Family>& families() {
  static std::map<std::string, Family> all;
  return all;
}

Words switches_in(const std::string& form) {
  std::istringstream words(form);
  return {std::istream_iterator<std::string>(words), {}};
}

Words narrowed_in(const std::string& form) {
  Words names;
  for (const std::string& word : switches_in(form)) {
    if (word.starts_with(narrow_prefix)) names.push_back(word.substr(narrow_prefix.size()));
  }
  return names;
}

Words faults_of(const Family& family) {
  std::set<std::string> faults(common_faults.begin(), common_faults.end());
  faults.insert(family.faults.begin(), family.faults.end());
  for (const std::string& form : family.forms) {
    for (const std::string& name : narrowed_in(form)) faults.insert(narrow_prefix + name);
  }
  return {faults.begin(), faults.end()};
}

}  // namespace ulpgate::fused
