#include "schedule/plan.h"

#include <algorithm>

#include "baseline/baseline_text.h"
#include "baseline/leftovers.h"
#include "baseline/store.h"
#include "ops/op.h"
#include "support/allocator.h"
#include "support/error.h"
#include "tensor/digest.h"

namespace ulpgate {
namespace {

void check_options(const Case& source, const Target& target) {
  const auto options = source.options.find(target.platform.backend);
  if (options == source.options.end() || target.open_error) return;
  for (const auto& [name, value] : options->second) {
    if (contains(target.options, name)) continue;
    reject("{}:{}: {}", printable(source.file.string()), source.line,
           unknown_word(target.platform.backend + " option", name, target.options));
  }
}

// By the id alone, so that an instance keeps its shard whatever else is added or selected.
bool in_shard(const Shard& shard, const std::string& id) {
  return static_cast<int64_t>(hash(id) % shard.count) + 1 == shard.index;
}

}  // namespace

bool passes_filters(const Words& filters, const std::string& id, const std::string& case_name) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return glob_match(filter, id) || glob_match(filter, case_name);
         });
}

bool Plan::add_jobs(const Target& target, const Selection& selection) {
  const Path folder = selection.baselines / target.platform.name;
  const bool has_baselines = !stored_files(folder).empty();
  BaselineReader reader;
  const auto open = [&](const std::string& file) -> Baseline& {
    return reader.open(folder / file);
  };
  const Leftovers leftovers = find_leftovers(suite_, selection.project, folder, open);
  for (const auto& [file, id] : leftovers.missing) {
    if (passes_filters(selection.filters, id, case_name_in(id)) && in_shard(selection.shard, id) &&
        is_worth_storing(open(file).lines.at(id)))
      missing_.push_back({target.key, file, id});
  }
  bool any_match = false;
  for (const Case& source : suite_.cases) {
    check_options(source, target);
    for (const Instance& instance : instances_on(source, target.platform)) {
      LinePlace place = {source.baseline_file, instance.id()};
      if (!passes_filters(selection.filters, place.id, source.name)) continue;
      any_match = true;
      if (source.graph && !source.graph->fallback.empty()) target.launch_of(source.graph->fallback);
      if (!source.graph && (find_op(source.op) == nullptr || source.hides_built_in))
        own_op_jobs_.push_back({&target, instance});
      if (!in_shard(selection.shard, place.id)) continue;
      const bool is_renamed = leftovers.renamed.contains(place);
      if (is_renamed) place = leftovers.renamed.at(place);
      histories_.push_back(open(place.file).history_of(place.id, target.platform.fingerprint));
      // No other instance has it, and a large baseline is then not held twice.
      if (!is_renamed) open(place.file).lines.erase(place.id);
      jobs_.push_back({&target, instance, histories_.back(), has_baselines});
    }
  }
  return any_match;
}

Plan::Plan(const Selection& selection) : suite_(load_suite(selection.paths)) {
  if (suite_.cases.empty()) reject("nothing to run: no cases were found");
  if (std::filesystem::exists(selection.baselines) && !is_directory(selection.baselines)) {
    reject("{}: the baselines must be a folder", printable(selection.baselines.string()));
  }
  targets_ = find_targets(selection.targets);
  bool any_match = false;

  for (const Target& target : targets_.usable) any_match = add_jobs(target, selection) || any_match;
  if (!any_match) {
    reject("nothing to run: --filter {} matches no whole id or case name; `list` shows the ids",
           in_quotes(join(selection.filters, " ")));
  }
  return_freed_memory();
}

}  // namespace ulpgate
