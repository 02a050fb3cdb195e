#include "tensor/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "support/error.h"

namespace ulpgate {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

struct Header {
  char kind;
  int64_t item_size;
  bool big_endian;
  bool fortran_order;
  Shape shape;
};

uint64_t read_unsigned(std::string_view bytes, bool big_endian) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

std::string_view take(std::string_view& content, size_t count) {
  if (content.size() < count) reject("the file is cut short inside its header");
  const std::string_view taken = content.substr(0, count);
  content.remove_prefix(count);
  return taken;
}

// The header is a Python dict literal with three keys.
std::string_view value_of(std::string_view dict, const std::string& key) {
  const size_t start = dict.find("'" + key + "':");
  if (start == std::string_view::npos) reject("the header has no '{}'", key);
  return dict.substr(start + key.size() + 3);
}

Shape parse_shape(std::string_view text) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) reject("the shape is malformed");
  Words sizes = split(text.substr(1, end - 1), ',');
  if (sizes.back().empty()) sizes.pop_back();
  Shape shape;
  for (std::string& word : sizes) {
    if (word.ends_with('L')) word.pop_back();  // Python 2's long integers
    int64_t size = -1;
    const char* last = word.data() + word.size();
    if (std::from_chars(word.data(), last, size).ptr != last || size < 0) {
      reject("the shape holds {}, which is no size", in_quotes(word));
    }
    shape.push_back(size);
  }
  return shape;
}

Header take_header(std::string_view& content) {
  if (content.starts_with("PK")) reject("this is a zip archive (.npz or .pt), not a .npy file");
  if (content.starts_with('\x80')) reject("this is a pickle, not a .npy file");
  if (!magic.starts_with(content.substr(0, magic.size()))) reject("this is not a .npy file");
  const int version = static_cast<uint8_t>(take(content, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) reject(".npy format version {} is not 1, 2 or 3", version);
  std::string dict(take(content, read_unsigned(take(content, version == 1 ? 2 : 4), false)));
  std::erase(dict, ' ');
  std::replace(dict.begin(), dict.end(), '"', '\'');

  const std::string_view descr = value_of(dict, "descr");
  if (!descr.starts_with('\'')) reject("structured arrays are not supported");
  const std::string_view type = descr.substr(1, descr.find('\'', 1) - 1);
  if (type.starts_with("|O")) reject("the array holds pickled objects; save plain numbers");
  const Words supported = {"f1", "f2", "f4", "f8", "V1", "V2", "b1", "i1",
                           "i2", "i4", "i8", "u1", "u2", "u4", "u8"};
  if (type.find_first_of("<>|=") != 0 || !contains(supported, type.substr(1))) {
    reject("type {} is not supported; save floats or integers", in_quotes(type));
  }
  const std::string_view order = value_of(dict, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) reject("the order is malformed");
  return {type[1], type[2] - '0', type[0] == '>', order.starts_with("True"),
          parse_shape(value_of(dict, "shape"))};
}

DType stored_type(const Header& header, std::optional<DType> wanted) {
  const std::string spelling = fmt::format("{}{}", header.kind, header.item_size);
  // ml_dtypes calls this one type a float, though NumPy cannot read that back.
  if (spelling == "f1") return DType::f8e5m2;
  if (spelling == "V1") {
    if (wanted && is_untyped_in_npy(*wanted)) return *wanted;
    Words names = type_names();
    std::erase_if(names, [](auto& name) { return !is_untyped_in_npy(type_named(name)); });
    reject(R"(it holds one untyped byte a value{}; set "dtype" to the one it is of {})",
           wanted ? fmt::format(", which cannot be {}", name_of(*wanted)) : "", join(names, ", "));
  }
  for (const DType dtype : sdk::all_types()) {
    if (spelling == info_of(dtype).npy) return dtype;
  }
  return header.item_size == 2 ? DType::i32 : DType::i64;
}

uint64_t checked_bits(uint64_t bits, const Header& header, DType dtype) {
  const TypeInfo& type = info_of(dtype);
  if (type.bits < 8 && bits >> type.bits != 0)
    reject("the byte {} is no {}: save one value a byte, not packed", bits, type.name);
  if (header.kind == 'u' && bits > INT64_MAX) reject("the integer {} does not fit in i64", bits);
  const int64_t unused = header.kind == 'i' ? 64 - 8 * header.item_size : 0;
  return static_cast<int64_t>(bits << unused) >> unused;
}

}  // namespace

Tensor parse_npy(std::string_view content, std::optional<DType> wanted) {
  const Header header = take_header(content);
  const int64_t expected = element_count(header.shape) * header.item_size;
  if (std::ssize(content) != expected) {
    reject("the file is {}: shape {} needs {} of data, and there are {}",
           std::ssize(content) < expected ? "cut short" : "too long", format_list(header.shape),
           counted(expected, "byte"), with_commas(std::ssize(content)));
  }
  Strides strides = dense_strides(header.shape);
  if (header.fortran_order) {
    strides = dense_strides({header.shape.rbegin(), header.shape.rend()});
    std::reverse(strides.begin(), strides.end());
  }
  Tensor tensor(stored_type(header, wanted), header.shape);
  const int64_t size = size_of(tensor.dtype());
  for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
    std::byte* element = tensor.data<std::byte>() + first * size;
    for (const int64_t place : offsets_of_range(first, count, header.shape, strides)) {
      uint64_t bits = read_unsigned(content.substr(place * header.item_size, header.item_size),
                                    header.big_endian);
      bits = checked_bits(bits, header, tensor.dtype());
      static_assert(std::endian::native == std::endian::little);
      std::memcpy(element, &bits, size);
      element += size;
    }
  });
  return tensor;
}

Tensor read_npy(const Path& path, std::optional<DType> wanted) {
  const std::string content = read_file(path, max_npy_bytes);
  try {
    return parse_npy(content, wanted);
  } catch (const InputError& error) {
    reject("{}: {}", printable(path.string()), error.what());
  }
}

std::string to_npy(const Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                 info_of(tensor.dtype()).npy, sizes);
  // The data starts at a multiple of 64 bytes.
  const size_t preamble = magic.size() + 4;
  dict.append(63 - (preamble + dict.size()) % 64, ' ') += '\n';
  std::string content(magic);
  content += {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  return content.append(dict).append(tensor.data<char>(), tensor.bytes().size());
}

Tensor convert_exactly(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor converted(dtype, tensor.shape());
  for_each_block(0, tensor.count(), [&](int64_t first, int64_t count) {
    const std::vector<double> values = tensor.load(first, count);
    for (int64_t i = 0; i < count; ++i) {
      if (fits_exactly(dtype, values[i])) continue;
      reject("the {} value {} at {} does not fit {} exactly", name_of(tensor.dtype()),
             format_value(tensor.dtype(), values[i]),
             format_list(coordinates(first + i, tensor.shape())), name_of(dtype));
    }
    converted.store(first, values);
  });
  return converted;
}

}  // namespace ulpgate
