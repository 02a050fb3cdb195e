#include "baseline/baseline_text.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tensor/digest.h"

namespace ulpgate {
namespace {

using nlohmann::ordered_json;
using SharedLine = Baseline::SharedLine;
using Lines = std::vector<SharedLine>;
using Keys = std::set<std::string>;

constexpr size_t lacked_in_a_line = 12;

// Ids would make the header as long as the records.
std::string short_id(const std::string& id) { return digest(id).substr(0, 8); }

bool has_line(const Lines& lines, const std::string& machine) {
  return std::ranges::any_of(lines,
                             [&](auto& shared) { return shared.machines.contains(machine); });
}

Baseline parse_format_1(const JsonNode& root, const GoldenReader& golden) {
  root.allow_keys({"format", "fingerprints", "instances"});
  Baseline baseline = {1};
  Words names;
  Words machines;
  for (const auto& [name, node] : root.at("fingerprints").members()) {
    names.push_back(name);
    machines.push_back(baseline.add_machine(std::make_shared<Fingerprint>(read_fingerprint(node))));
  }
  for (const auto& [id, node] : root.at("instances").members()) {
    BaselineLine line = read_line(node);
    line.record.golden = golden(line.record.output_digest, read_words(node, "golden"));
    baseline.lines[id] = {
        {line, {machines[node.at("fingerprint").choice("fingerprint", names)]}, true}};
  }
  return baseline;
}

class Reader {
 public:
  Baseline read(const JsonNode& root, const GoldenReader& golden) {
    root.allow_keys({"format", "lines"});
    std::vector<JsonNode> entries = root.at("lines").items();
    std::erase_if(entries, [](const JsonNode& node) { return node.is_null(); });
    for (const JsonNode& node : entries) {
      if (node.find("machine")) add_header_line(node);
      if (const auto path = node.find("case_file")) baseline_.case_file = path->text();
      if (const auto key = node.find("of")) further_.emplace(key->text(), node);
    }
    add_machines();
    for (const JsonNode& node : entries) {
      if (node.find("machine") || node.find("of") || node.find("case_file")) continue;
      if (baseline_.machines.empty()) node.reject("the file names no machine");
      add_record(node, golden);
    }
    for (auto& [id, lines] : baseline_.lines) assign_machines(id, lines);
    std::erase_if(baseline_.lines, [](const auto& entry) { return entry.second.empty(); });
    return std::move(baseline_);
  }

 private:
  using Texts = std::map<std::string, std::string>;

  struct Header {
    Texts hardware;
    std::vector<Texts> versions;
    std::string like;
    Keys lacks;
  };

  static Texts texts_of(const JsonNode& node) {
    Texts texts;
    for (const auto& [key, value] : node.members()) texts[key] = value.text();
    return texts;
  }

  void add_header_line(const JsonNode& node) {
    Header& header = headers_[node.at("machine").text()];
    if (const auto hardware = node.find("is")) header.hardware.merge(texts_of(*hardware));
    if (const auto versions = node.find("versions")) header.versions.push_back(texts_of(*versions));
    if (const auto other = node.find("like")) header.like = other->text();
    for (const std::string& id : read_words(node, "lacks")) header.lacks.insert(id);
  }

  void add_record(const JsonNode& node, const GoldenReader& golden) {
    const Words named = read_words(node, "on");
    SharedLine shared = {{}, {named.begin(), named.end()}, named.empty()};
    if (const auto revision = node.find("rev")) shared.revision = revision->integer(0, INT32_MAX);
    // A merge may bring a line back without its files.
    shared.line = parse_line(node, further_, [&](const std::string& digest, const Words& outputs) {
      try {
        return golden(digest, outputs);
      } catch (const InputError& error) {
        shared.damage = error.what();
        return Tensors();
      }
    });
    baseline_.lines[node.at("id").text()].push_back(std::move(shared));
  }

  void add_machines() {
    for (auto& [key, header] : headers_) {
      if (header.hardware.empty() && header.versions.empty()) continue;
      if (header.versions.empty()) header.versions.emplace_back();
      baseline_.machines[key].like = header.like;
      for (const Texts& versions : header.versions)
        baseline_.machines[key].fingerprints.push_back(
            std::make_shared<Fingerprint>(Fingerprint{header.hardware, versions}));
    }
  }

  void assign_machines(const std::string& id, Lines& lines) {
    std::vector<Keys> named;
    for (SharedLine& shared : lines) named.push_back(std::exchange(shared.machines, {}));
    const auto names = [&](const std::string& key) {
      return std::ranges::any_of(named, [&](const Keys& keys) { return keys.contains(key); });
    };
    for (const auto& [key, machine] : baseline_.machines) {
      if (!names(key) && headers_.at(key).lacks.contains(short_id(id))) continue;
      const std::string& name = names(key) ? key : machine.like;
      for (size_t i = 0; i < lines.size(); ++i) {
        if (names(name) ? named[i].contains(name) : named[i].empty()) lines[i].machines.insert(key);
      }
    }
    // Two branches may each have recorded it on a machine that the other's header says lacks it.
    if (std::ranges::all_of(lines, &Keys::empty, &SharedLine::machines)) {
      for (const auto& entry : baseline_.machines) {
        for (SharedLine& shared : lines) {
          if (shared.is_default) shared.machines.insert(entry.first);
        }
      }
    }
    for (const SharedLine& newer : lines) {
      for (SharedLine& older : lines) {
        if (older.revision < newer.revision)
          std::erase_if(older.machines, [&](auto& key) { return newer.machines.contains(key); });
      }
    }
    if (std::erase_if(lines, [](const SharedLine& shared) { return shared.machines.empty(); }) > 0)
      baseline_.has_dead_lines = true;
  }

  Baseline baseline_;
  std::map<std::string, Header> headers_;
  FurtherLines further_;
};

// The machines of the lines that need name none. After a merge, a machine may have two lines.
Keys default_machines(const Lines& lines) {
  const auto found = std::ranges::find_if(lines, &SharedLine::is_default);
  if (found == lines.end()) return {};
  const auto overlaps = [&](const SharedLine& other) {
    return other.machines != found->machines &&
           std::ranges::find_first_of(other.machines, found->machines) != other.machines.end();
  };
  return std::ranges::any_of(lines, overlaps) ? Keys() : found->machines;
}

class Writer {
 public:
  explicit Writer(const Baseline& baseline) : baseline_(baseline) {
    for (const auto& entry : baseline.lines) {
      if (!is_worth_storing(entry.second)) continue;
      stored_.push_back(&entry);
      for (const SharedLine& shared : entry.second)
        machines_.insert(shared.machines.begin(), shared.machines.end());
    }
    for (const std::string& key : machines_) choose_like(key);
  }

  std::string text() {
    if (!stored_.empty() && !baseline_.case_file.empty())
      add(json_line({{"case_file", baseline_.case_file}}));
    for (const std::string& key : machines_) add_header(key);
    for (const auto* entry : stored_) add_records(entry->first, entry->second);
    return fmt::format("{{\"format\":{},\"lines\":[\n{}null]}}\n", baseline_format, text_);
  }

 private:
  bool may_be_like(const std::string& key, const std::string& other) const {
    if (other == key || !machines_.contains(other) || like_.contains(other) ||
        std::ranges::any_of(like_, [&](auto& entry) { return entry.second == key; }))
      return false;
    bool saves_a_name = false;
    for (const auto* entry : stored_) {
      const Lines& lines = entry->second;
      if (!has_line(lines, key)) continue;
      if (std::ranges::any_of(lines, [&](auto& it) {
            return it.machines.contains(key) != it.machines.contains(other);
          }))
        return false;
      saves_a_name = saves_a_name || !default_machines(lines).contains(key);
    }
    return saves_a_name;
  }

  void choose_like(const std::string& key) {
    const Baseline::Machine& machine = baseline_.machines.at(key);
    for (const auto& [other, known] : baseline_.machines) {
      const bool is_candidate =
          machine.is_new ? !known.is_new && known.like.empty() : other == machine.like;
      if (is_candidate && !like_.contains(key) && may_be_like(key, other)) like_[key] = other;
    }
  }

  void add(const std::string& line) { text_ += line + ",\n"; }

  void add_header(const std::string& key) {
    const auto add_fact = [&](const char* name, const ordered_json& value) {
      add(json_line({{"machine", key}, {name, value}}));
    };
    const auto& fingerprints = baseline_.machines.at(key).fingerprints;
    // The model's name is long, and tells a reader most.
    auto hardware = fingerprints.front()->hardware;
    if (const auto model = hardware.extract("cpu")) add_fact("is", {{model.key(), model.mapped()}});
    add_fact("is", hardware);
    for (const auto& fingerprint : fingerprints) add_fact("versions", fingerprint->versions);
    if (like_.contains(key)) add_fact("like", like_.at(key));
    Words lacked;
    for (const auto* entry : stored_) {
      if (!has_line(entry->second, key)) lacked.push_back(short_id(entry->first));
      if (lacked.size() == lacked_in_a_line) add_fact("lacks", std::exchange(lacked, {}));
    }
    if (!lacked.empty()) add_fact("lacks", lacked);
  }

  void add_records(const std::string& id, const Lines& lines) {
    const Keys by_default = default_machines(lines);
    for (const SharedLine& shared : lines) {
      Words named;
      for (const std::string& key : shared.machines == by_default ? Keys() : shared.machines) {
        if (!like_.contains(key)) named.push_back(key);
      }
      for (const std::string& line : render_line(id, named, shared.revision, shared.line))
        add(line);
    }
  }

  const Baseline& baseline_;
  std::vector<const std::pair<const std::string, Lines>*> stored_;
  Keys machines_;
  std::map<std::string, std::string> like_;
  std::string text_;
};

}  // namespace

Baseline parse_baseline(std::string text, const std::string& file_name,
                        const GoldenReader& golden) {
  if (const size_t marker = text.starts_with("<<<<<<<") ? 0 : text.find("\n<<<<<<<");
      marker != std::string::npos) {
    const std::string_view before = std::string_view(text).substr(0, marker + 1);
    reject("{}:{}: an unresolved merge conflict", file_name, 1 + std::ranges::count(before, '\n'));
  }
  const JsonNode root = JsonNode::parse(std::move(text), file_name);
  root.require_format(baseline_format);
  return root.at("format").integer() == 1 ? parse_format_1(root, golden)
                                          : Reader().read(root, golden);
}

std::string render_baseline(const Baseline& baseline) { return Writer(baseline).text(); }

bool is_worth_storing(const Lines& lines) {
  return std::ranges::any_of(lines, [](const SharedLine& shared) {
    return shared.line.verdict != Verdict::skip || shared.line.accepted;
  });
}

}  // namespace ulpgate
