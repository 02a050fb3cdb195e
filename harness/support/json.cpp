#include "support/json.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "support/error.h"

namespace ulpgate {
namespace {

using nlohmann::json;

// A document's entries, such as /cases/7, have their lines noted while it is read.
constexpr size_t entry_depth = 2;

constexpr const char* curly_quote = R"(a curly quote, {}, where JSON needs a straight ")";
const std::vector<std::pair<std::string, const char*>> typography = {
    {"\u201c", curly_quote},
    {"\u201d", curly_quote},
    {"\u201e", curly_quote},
    {"\u2018", curly_quote},
    {"\u2019", curly_quote},
    {"\u00a0", "a no-break space, where JSON needs a plain one"},
    {"\u2212", "a minus sign, {}, where JSON needs a hyphen"},
    {"\u2013", "a dash, {}, where JSON needs a hyphen"}};

std::string child_pointer(const std::string& parent, const std::string& key) {
  return parent + (json::json_pointer() / key).to_string();
}

// The library's tree has no positions and keeps the last of duplicate keys, so a pass over
// its events comes first.
class Scanner final : public json::json_sax_t {
 public:
  using Visit = std::function<void(Scanner&)>;

  static void scan(
      const std::string& text, const std::string& file, Visit visit,
      Visit after_object = [](Scanner&) {}) {
    Scanner scanner(text, file, std::move(visit), std::move(after_object));
    json::sax_parse(scanner.stream_, &scanner, json::input_format_t::json, true, true);
  }

  size_t depth() const { return open_.size(); }

  std::string pointer() const {
    std::string pointer;
    for (const Container& open : open_) {
      pointer = child_pointer(pointer, open.is_list ? std::to_string(open.items - 1) : open.key);
    }
    return pointer;
  }

  bool is_in_a_list() const { return !open_.empty() && open_.back().is_list; }
  // The bytes read so far.
  size_t position() const { return stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in); }

  // Of the token just read. After a number the library has looked one character ahead.
  int line() {
    for (const size_t read = position(); counted_ + 1 < read; ++counted_)
      line_ += text_[counted_] == '\n' ? 1 : 0;
    return line_;
  }

  bool null() override { return value(); }
  bool boolean(bool /*flag*/) override { return value(); }
  bool number_integer(number_integer_t /*number*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*number*/) override { return value(); }
  bool number_float(number_float_t /*number*/, const string_t& /*text*/) override {
    return value();
  }
  bool string(string_t& /*text*/) override { return value(); }
  bool binary(binary_t& /*bytes*/) override { return value(); }
  bool start_object(size_t /*size*/) override { return enter(false); }
  bool start_array(size_t /*size*/) override { return enter(true); }
  bool end_object() override {
    leave();
    after_object_(*this);
    return true;
  }
  bool end_array() override { return leave(); }

  bool key(string_t& key) override {
    if (!open_.back().keys.insert(key).second) fail("duplicate key " + in_quotes(key));
    open_.back().key = key;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const json::exception& error) override {
    std::string message = error.what();
    const size_t cause = message.find(" - ");
    message.erase(0, cause != std::string::npos ? cause + 3 : message.find("] ") + 2);
    // The library quotes up to the first byte of a character that it did not expect.
    const size_t quoted_end =
        message.rfind(text_.substr(std::min(position - 1, text_.size()), 1) + "'");
    for (size_t i = position;
         i < text_.size() && continues_a_character(text_[i]) && quoted_end != std::string::npos;
         ++i)
      message.insert(quoted_end + 1 + i - position, 1, text_[i]);
    fail("not valid JSON: " + typography_near(position) + printable(cut(message, 200)));
  }

 private:
  struct Container {
    bool is_list;
    size_t items = 0;
    std::string key = {};
    std::set<std::string> keys = {};
  };

  Scanner(const std::string& text, const std::string& file, Visit visit, Visit after_object)
      : text_(text),
        file_(file),
        stream_(text),
        visit_(std::move(visit)),
        after_object_(std::move(after_object)) {}

  // Word processors and chat programs put these in place of what JSON needs. One that closes a
  // text is noticed only later in its line.
  std::string typography_near(size_t position) const {
    const size_t line_start = position < 2 ? 0 : text_.rfind('\n', position - 2) + 1;
    const std::string_view line =
        std::string_view(text_).substr(line_start, position + 2 - line_start);
    for (const auto& [mark, name] : typography) {
      if (line.find(mark) != std::string_view::npos)
        return fmt::format("the line has {}; ", fmt::format(fmt::runtime(name), mark));
    }
    return "";
  }

  [[noreturn]] void fail(const std::string& cause) { reject("{}:{}: {}", file_, line(), cause); }

  bool value() {
    if (!open_.empty()) ++open_.back().items;
    visit_(*this);
    return true;
  }

  bool enter(bool is_list) {
    if (depth() == max_json_nesting) {
      fail(fmt::format("nesting is deeper than the limit of {}", max_json_nesting));
    }
    value();
    open_.push_back({is_list});
    return true;
  }

  bool leave() {
    open_.pop_back();
    return true;
  }

  const std::string& text_;
  const std::string& file_;
  std::istringstream stream_;
  Visit visit_;
  Visit after_object_;
  std::vector<Container> open_;
  size_t counted_ = 0;
  int line_ = 1;
};

// The library would take a NUL for the end of the file, and call other binary data a syntax error.
void require_text(std::string_view text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    reject("{}:1: starts with the byte-order mark of UTF-16; save it as UTF-8", file);
  const auto first = static_cast<unsigned char>(text.empty() ? ' ' : text.front());
  const size_t at = first < ' ' && std::isspace(first) == 0 ? 0 : text.find('\0');
  if (at != std::string_view::npos) {
    reject("{}: holds binary data, not JSON: the byte at offset {} is {:#04x}", file, at,
           static_cast<int>(text[at]));
  }
}

}  // namespace

// The tree of a whole file would take ten times its text. So an entry that is an object in a list
// is empty in `root`, and is parsed when it is read.
struct JsonNode::Document {
  struct Entry {
    int line;
    size_t first;     // of its bytes
    size_t size = 0;  // of such an object
  };

  std::string file;
  std::string text;
  std::map<std::string, Entry> entries = {};
  mutable std::mutex mutex = {};
  mutable std::pair<std::string, Value> last_parsed = {};
};

JsonNode::JsonNode(std::shared_ptr<const Document> document, Value value, std::string pointer)
    : document_(std::move(document)), value_(std::move(value)), pointer_(std::move(pointer)) {}

JsonNode JsonNode::parse(std::string text, std::string file_name) {
  require_text(text, file_name);
  const auto document = std::make_shared<Document>();
  document->file = std::move(file_name);
  document->text = std::move(text);
  std::string outline;
  size_t outlined = 0;
  const auto note_entry = [&](Scanner& at) {
    if (at.depth() == entry_depth) document->entries[at.pointer()] = {at.line(), at.position() - 1};
  };
  const auto leave_out = [&](Scanner& at) {
    if (at.depth() != entry_depth || !at.is_in_a_list()) return;
    Document::Entry& entry = document->entries.at(at.pointer());
    entry.size = at.position() - entry.first;
    outline.append(document->text, outlined, entry.first - outlined).append("{}");
    outlined = at.position();
  };
  Scanner::scan(document->text, document->file, note_entry, leave_out);
  outline.append(document->text, outlined);
  return {document, std::make_shared<json>(json::parse(outline, nullptr, true, true)), ""};
}

JsonNode::Value JsonNode::object() const {
  require(is_object(), "an object");
  if (!value_->empty()) return value_;
  const std::scoped_lock lock(document_->mutex);
  auto& [pointer, parsed] = document_->last_parsed;
  if (parsed && pointer == pointer_) return parsed;
  const auto entry = document_->entries.find(pointer_);
  if (entry == document_->entries.end() || entry->second.size == 0) return value_;
  const auto text =
      std::string_view(document_->text).substr(entry->second.first, entry->second.size);
  pointer = pointer_;
  return parsed = std::make_shared<json>(json::parse(text, nullptr, true, true));
}

JsonNode JsonNode::read(const Path& path, int64_t byte_limit) {
  return parse(read_file(path, byte_limit), printable(path.string()));
}

int JsonNode::line() const {
  const auto entry = document_->entries.find(pointer_);
  if (entry != document_->entries.end()) return entry->second.line;
  const size_t depth = std::count(pointer_.begin(), pointer_.end(), '/');
  int line = 0;
  Scanner::scan(document_->text, document_->file, [&](Scanner& at) {
    if (line == 0 && at.depth() == depth && at.pointer() == pointer_) line = at.line();
  });
  return line;
}

void JsonNode::reject(const std::string& cause) const {
  const std::string place = pointer_.empty() ? "" : printable(cut(pointer_, 200)) + ": ";
  ulpgate::reject("{}:{}: {}{}", document_->file, line(), place, cause);
}

void JsonNode::require(bool met, std::string_view expected) const {
  if (met) return;
  const std::string found = is_list()     ? "a list"
                            : is_object() ? "an object"
                            : is_text()   ? in_quotes(text())
                                          : value_->dump();
  reject(fmt::format("expected {}, found {}", expected, found));
}

bool JsonNode::is_null() const { return value_->is_null(); }
bool JsonNode::is_text() const { return value_->is_string(); }
bool JsonNode::is_flag() const { return value_->is_boolean(); }
bool JsonNode::is_list() const { return value_->is_array(); }
bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_integer() const { return value_->is_number_integer(); }

std::string JsonNode::text() const {
  require(is_text(), "text");
  return value_->get<std::string>();
}

double JsonNode::number() const {
  require(value_->is_number(), "a number");
  return value_->get<double>();
}

int64_t JsonNode::integer(int64_t low, int64_t high) const {
  const auto real = value_->is_number() ? value_->get<double>() : NAN;
  // Scripts write 4.0 and 1e6 for whole numbers.
  const bool whole = value_->is_number_unsigned()
                         ? value_->get<uint64_t>() <= INT64_MAX
                         : is_integer() || (real == std::trunc(real) && std::abs(real) <= 0x1p53);
  const int64_t integer = whole ? value_->get<int64_t>() : 0;
  if (!whole || integer < low || integer > high) {
    require(false, fmt::format("a whole number from {} to {}", low, high));
  }
  return integer;
}

bool JsonNode::flag() const {
  require(is_flag() || *value_ == 0 || *value_ == 1, "true or false");
  return *value_ == true || *value_ == 1;
}

double JsonNode::real() const {
  if (!is_text()) return number();
  return std::array{NAN, INFINITY, -INFINITY}.at(choice("value", {"nan", "inf", "-inf"}));
}

size_t JsonNode::choice(std::string_view kind, const Words& valid) const {
  const auto found = std::find(valid.begin(), valid.end(), text());
  if (found == valid.end()) reject(unknown_word(kind, text(), valid));
  return found - valid.begin();
}

std::vector<JsonNode> JsonNode::items() const {
  if (!is_list()) return {*this};
  std::vector<JsonNode> items;
  items.reserve(value_->size());
  for (const json& item : *value_) {
    items.push_back({document_, {value_, &item}, pointer_ + "/" + std::to_string(items.size())});
  }
  return items;
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  const Value all = object();
  std::vector<std::pair<std::string, JsonNode>> members;
  for (auto member = all->begin(); member != all->end(); ++member) {
    members.emplace_back(member.key(), at(member.key()));
  }
  return members;
}

std::optional<JsonNode> JsonNode::find(const std::string& key) const {
  const Value all = object();
  const auto member = all->find(key);
  if (member == all->end()) return std::nullopt;
  return JsonNode(document_, {all, &*member}, child_pointer(pointer_, key));
}

JsonNode JsonNode::at(const std::string& key) const {
  std::optional<JsonNode> member = find(key);
  if (!member) reject(fmt::format("\"{}\" is missing", key));
  return *std::move(member);
}

void JsonNode::allow_keys(const Words& keys, std::string_view kind) const {
  const Value all = object();
  for (auto member = all->begin(); member != all->end(); ++member) {
    if (!contains(keys, member.key())) {
      at(member.key()).reject(unknown_word(kind, member.key(), keys));
    }
  }
}

void JsonNode::require_format(int newest) const {
  const JsonNode format = at("format");
  if (format.integer(1) > newest) {
    format.reject(fmt::format("format {} needs a newer ulpgate; this one reads format {}",
                              format.integer(), newest));
  }
}

std::string json_line(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

nlohmann::ordered_json json_real(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

}  // namespace ulpgate
