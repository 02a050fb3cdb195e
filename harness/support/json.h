// JSON as people write it: every error names the file, the line, the pointer and the cause.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ulpgate {

constexpr size_t max_json_nesting = 64;

// A value in a parsed document. The typed accessors throw InputError on any other type.
class JsonNode {
 public:
  // Accepts comments and a UTF-8 byte-order mark; refuses duplicate keys.
  static JsonNode parse(std::string text, std::string file_name);
  static JsonNode read(const Path& path, int64_t byte_limit);

  bool is_null() const;
  bool is_text() const;
  bool is_flag() const;
  bool is_list() const;
  bool is_object() const;
  bool is_integer() const;

  std::string text() const;
  double number() const;
  int64_t integer(int64_t low = 0, int64_t high = std::numeric_limits<int64_t>::max()) const;
  bool flag() const;
  // A number, or "nan", "inf" or "-inf".
  double real() const;
  // The position of this text among the valid words.
  size_t choice(std::string_view kind, const Words& valid) const;

  // A lone value stands for a list of one.
  std::vector<JsonNode> items() const;
  std::vector<std::pair<std::string, JsonNode>> members() const;
  std::optional<JsonNode> find(const std::string& key) const;
  JsonNode at(const std::string& key) const;
  void allow_keys(const Words& keys, std::string_view kind = "key") const;
  // Checks the "format" key of a file's root.
  void require_format(int newest) const;

  int line() const;
  [[noreturn]] void reject(const std::string& cause) const;

  // Runs a check that knows no place in the file, and gives its InputError this one.
  template <class Check>
  auto locating_errors(const Check& check) const {
    try {
      return check();
    } catch (const InputError& error) {
      reject(error.what());
    }
  }

 private:
  struct Document;

  using Value = std::shared_ptr<const nlohmann::json>;

  JsonNode(std::shared_ptr<const Document> document, Value value, std::string pointer);
  Value object() const;
  void require(bool met, std::string_view expected) const;

  std::shared_ptr<const Document> document_;
  Value value_;
  std::string pointer_;
};

// One line of JSON. Bytes that are not UTF-8 become U+FFFD.
std::string json_line(const nlohmann::ordered_json& value);
// The inverse of JsonNode::real.
nlohmann::ordered_json json_real(double value);

}  // namespace ulpgate
