#include "baseline/diff.h"

#include <algorithm>

#include "baseline/baseline_text.h"
#include "cases/instance.h"

namespace ulpgate {
namespace {

using State = LineDiff::State;
using SharedLine = Baseline::SharedLine;
using Index = std::map<std::string, const Baseline*>;  // by instance id

Index index_of(const Snapshot& snapshot) {
  Index index;
  for (const auto& [file, baseline] : snapshot) {
    for (const auto& entry : baseline.lines) index.emplace(entry.first, &baseline);
  }
  return index;
}

std::string rename_key(const Index& index, const std::string& id) {
  return index.at(id)->lines.at(id).front().line.record.problem_digest + seed_in(id);
}

std::string model_of(const Fingerprint& machine) {
  return machine.get(machine.get("gpu_model").empty() ? "cpu" : "gpu_model");
}

State state_of(Change change) {
  return static_cast<State>(std::ranges::find(diff_state_names, name_of(change)) -
                            diff_state_names.begin());
}

class Differ {
 public:
  Differ(const Snapshot& before, const Snapshot& after, bool of_one_platform)
      : before_(index_of(before)), after_(index_of(after)), of_one_platform_(of_one_platform) {
    std::multimap<std::string, std::string> gone;
    for (const auto& [id, baseline] : before_) {
      if (!after_.contains(id)) gone.emplace(rename_key(before_, id), id);
    }
    for (const auto& [id, baseline] : after_) {
      const auto old = before_.contains(id) ? gone.end() : gone.find(rename_key(after_, id));
      if (old != gone.end()) old_ids_[id] = gone.extract(old).mapped();
    }
    for (const auto& [key, id] : gone) {
      if (is_worth_storing(before_.at(id)->lines.at(id))) diff_.lines.push_back({State::gone, id});
    }
  }

  PlatformDiff run() {
    if (of_one_platform_) add_lost_records();
    for_each_line([&](const std::string& id, const SharedLine& shared) {
      for (const std::string& machine : shared.machines) {
        const BaselineLine now = line_on(id, shared, machine);
        pools_[machine].add(id, changes_to_pool(history_of(id, now), now));
      }
    });
    for_each_line([&](const std::string& id, const SharedLine& shared) { add_line(id, shared); });
    std::ranges::stable_sort(diff_.lines, {}, &LineDiff::state);
    return std::move(diff_);
  }

 private:
  void add_lost_records() {
    for (const auto& [id, baseline] : before_) {
      if (!after_.contains(id) || !is_worth_storing(baseline->lines.at(id))) continue;
      LineDiff line = {State::gone, id};
      for (const SharedLine& shared : baseline->lines.at(id)) {
        for (const std::string& key : shared.machines) {
          const Fingerprint& machine = *baseline->machines.at(key).fingerprints.back();
          if (std::ranges::none_of(after_.at(id)->history_of(id, machine), &BaselineLine::is_own))
            line.cpus.push_back(model_of(machine));
        }
      }
      if (!line.cpus.empty()) diff_.lines.push_back(std::move(line));
    }
  }

  template <class Visit>
  void for_each_line(Visit visit) const {
    for (const auto& [id, baseline] : after_) {
      const std::vector<SharedLine>& lines = baseline->lines.at(id);
      const bool replaces_one =
          before_.contains(id) && is_worth_storing(before_.at(id)->lines.at(id));
      if (!replaces_one && !is_worth_storing(lines)) continue;
      for (const SharedLine& shared : lines) visit(id, shared);
    }
  }

  BaselineLine line_on(const std::string& id, const SharedLine& shared,
                       const std::string& machine) const {
    BaselineLine line = shared.line;
    line.fingerprint = after_.at(id)->machines.at(machine).fingerprints.back();
    return line;
  }

  std::vector<BaselineLine> history_of(const std::string& id, const BaselineLine& now) const {
    const std::string& old_id = old_ids_.contains(id) ? old_ids_.at(id) : id;
    if (!before_.contains(old_id)) return {};
    return before_.at(old_id)->history_of(old_id, *now.fingerprint);
  }

  void note_machine(const BaselineLine& before, const BaselineLine& now, const Baseline& after) {
    if (!before.is_own && !after.key_of(*before.fingerprint).empty()) {
      const std::string model = model_of(*now.fingerprint);
      if (!contains(diff_.new_machines, model)) diff_.new_machines.push_back(model);
      return;
    }
    for (const Difference& difference : differences(*before.fingerprint, *now.fingerprint)) {
      if (std::ranges::count(diff_.differences, difference) == 0)
        diff_.differences.push_back(difference);
    }
  }

  void add_line(const std::string& id, const SharedLine& shared) {
    const Baseline& after = *after_.at(id);
    LineDiff line = {State::same, id, old_ids_.contains(id) ? old_ids_.at(id) : ""};
    if (!line.old_id.empty()) line.state = State::renamed;
    for (const std::string& machine : shared.machines) {
      const BaselineLine now = line_on(id, shared, machine);
      const std::vector<BaselineLine> history = history_of(id, now);
      const Comparison found =
          compare(history, now, pools_[machine].losses(id, changes_to_pool(history, now)));
      if (found.line != nullptr) note_machine(*found.line, now, after);
      // A golden output's change shows only in having been accepted.
      const bool accepted =
          found.change == Change::drift && now.accepted && now.accepted != found.line->accepted;
      const bool forgets = of_one_platform_ && !accepted &&
                           (found.change == Change::same || found.change == Change::drift) &&
                           found.line->is_own && forgets_best(*found.line, now);
      const State state = accepted || forgets ? State::worse : state_of(found.change);
      if (state == State::same) continue;
      if (after.machines.size() > 1) line.cpus.push_back(model_of(*now.fingerprint));
      if (state >= line.state) continue;
      line.state = state;
      line.forgets_best = forgets;
      line.now = now;
      line.before = found.line != nullptr ? std::optional(*found.line) : std::nullopt;
    }
    if (line.cpus.size() == after.machines.size()) line.cpus.clear();
    diff_.lines.push_back(std::move(line));
  }

  Index before_;
  Index after_;
  bool of_one_platform_;
  std::map<std::string, std::string> old_ids_;
  std::map<std::string, Pools> pools_;  // by machine
  PlatformDiff diff_;
};

}  // namespace

PlatformDiff diff_snapshots(const Snapshot& before, const Snapshot& after, bool of_one_platform) {
  return Differ(before, after, of_one_platform).run();
}

}  // namespace ulpgate
