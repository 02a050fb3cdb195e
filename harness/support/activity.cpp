#include "support/activity.h"

#include <fmt/format.h>

#include <map>
#include <mutex>

namespace ulpgate {
namespace {

std::mutex activities_mutex;
std::vector<const Activity*> activities;  // the oldest first

}  // namespace

Activity::Activity(std::string name, int64_t steps) : name_(std::move(name)), steps_(steps) {
  const std::scoped_lock lock(activities_mutex);
  activities.push_back(this);
}

Activity::~Activity() {
  const std::scoped_lock lock(activities_mutex);
  std::erase(activities, this);
}

Words Activity::all() {
  const std::scoped_lock lock(activities_mutex);
  Words lines;
  std::map<std::thread::id, size_t> line_of;
  for (const Activity* each : activities) {
    const auto [found, is_new] = line_of.emplace(each->thread_, lines.size());
    std::string& line = is_new ? lines.emplace_back() : lines[found->second].append(", ");
    line += each->name_;
    if (each->steps_ > 1)
      line += fmt::format(" ({} of {})", with_commas(each->done_), with_commas(each->steps_));
  }
  return lines;
}

}  // namespace ulpgate
