#include "baseline/baseline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tensor/digest.h"

namespace ulpgate {
namespace {

constexpr size_t most_versions = 8;

auto find_versions(const Baseline::Machine& machine, const Fingerprint& fingerprint) {
  return std::ranges::find_if(machine.fingerprints,
                              [&](auto& known) { return known->versions == fingerprint.versions; });
}

// The machines that share a line are held to the best that any of them has had.
void add_history(BaselineLine& shared, const BaselineLine& joining) {
  for (const auto& [output, rms] : joining.best) {
    double& best = shared.best.try_emplace(output, rms).first->second;
    best = std::min(best, rms);
  }
  if (!joining.accepted) return;
  const std::string reasons = shared.accepted.value_or("");
  shared.accepted = reasons.find(*joining.accepted) != std::string::npos ? reasons
                    : joining.accepted->find(reasons) != std::string::npos
                        ? *joining.accepted
                        : reasons + "; " + *joining.accepted;
}

}  // namespace

void reject_damaged(const std::string& cause) {
  reject(
      "{}\nthis baseline is damaged, and was left as it is: restore it, or delete it and "
      "record it again with `baseline update`",
      cause);
}

std::string Baseline::damage() const {
  for (const auto& entry : lines) {
    for (const SharedLine& shared : entry.second) {
      if (!shared.damage.empty()) return shared.damage;
    }
  }
  return "";
}

bool same_record(const BaselineLine& a, const BaselineLine& b) {
  const auto key = [](const BaselineLine& line) {
    const Record& it = line.record;
    return std::tuple_cat(
        std::tie(line.verdict, it.problem_digest, it.input_digest, it.output_digest, it.tolerance,
                 it.arithmetic, it.judge, it.sampled, it.nondeterministic),
        std::tuple(it.golden.empty()));
  };
  const std::string& other = a.record.other_digest;
  return key(a) == key(b) &&
         (other == b.record.other_digest || other.empty() || b.record.other_digest.empty());
}

std::string Baseline::key_of(const Fingerprint& machine) const {
  for (const auto& [key, known] : machines) {
    if (known.fingerprints.front()->hardware == machine.hardware) return key;
  }
  return "";
}

std::string Baseline::add_machine(const std::shared_ptr<const Fingerprint>& fingerprint) {
  std::string key = key_of(*fingerprint);
  if (key.empty()) {
    // By its content, so that two branches give one machine one key.
    key = digest(json_line(fingerprint->hardware)).substr(0, 8);
    while (machines.contains(key)) key += "+";
    machines[key].is_new = true;
  }
  Machine& machine = machines.at(key);
  if (find_versions(machine, *fingerprint) == machine.fingerprints.end())
    machine.fingerprints.push_back(fingerprint);
  if (machine.fingerprints.size() > most_versions)
    machine.fingerprints.erase(machine.fingerprints.begin());
  return key;
}

void Baseline::keep_only_versions_of(const Fingerprint& machine) {
  std::erase_if(machines.at(key_of(machine)).fingerprints,
                [&](auto& known) { return known->versions != machine.versions; });
}

std::vector<BaselineLine> Baseline::history_of(const std::string& id,
                                               const Fingerprint& machine) const {
  std::vector<BaselineLine> history;
  if (!lines.contains(id)) return history;
  const std::string key = key_of(machine);
  for (const SharedLine& shared : lines.at(id)) {
    if (!shared.damage.empty()) reject_damaged(shared.damage);
    BaselineLine& line = history.emplace_back(shared.line);
    line.is_own = shared.machines.contains(key);
    const Machine& recorder = machines.at(line.is_own ? key : *shared.machines.begin());
    const auto same_versions = find_versions(recorder, machine);
    line.fingerprint = same_versions != recorder.fingerprints.end() ? *same_versions
                                                                    : recorder.fingerprints.back();
  }
  return history;
}

void Baseline::set(const std::string& id, const BaselineLine& line) {
  const std::string key = add_machine(line.fingerprint);
  std::vector<SharedLine>& all = lines[id];
  auto equal =
      std::ranges::find_if(all, [&](auto& shared) { return same_record(shared.line, line); });
  if (equal == all.end()) {
    int64_t revision = 0;
    for (const SharedLine& shared : all) {
      if (shared.machines.contains(key)) revision = std::max(revision, shared.revision + 1);
    }
    equal = all.insert(equal, SharedLine{line, {}, false, revision});
  }
  // A line of release 0.1 has no digest on other data, and no error by output.
  if (equal->line.record.other_digest.empty() && !line.record.other_digest.empty())
    equal->line.record = line.record;
  add_history(equal->line, line);
  for (SharedLine& shared : all) shared.machines.erase(key);
  equal->machines.insert(key);
  std::erase_if(all, [](const SharedLine& shared) { return shared.machines.empty(); });
  if (all.size() == 1) all.front().is_default = true;
}

void Baseline::adopt(const std::string& id, const Baseline& from, const std::string& old_id) {
  std::vector<SharedLine> adopted = from.lines.at(old_id);
  for (SharedLine& shared : adopted) {
    for (const std::string& old_key : std::exchange(shared.machines, {})) {
      const auto fingerprints = from.machines.at(old_key).fingerprints;
      for (const auto& fingerprint : fingerprints) shared.machines.insert(add_machine(fingerprint));
    }
  }
  lines[id] = std::move(adopted);
}

}  // namespace ulpgate
