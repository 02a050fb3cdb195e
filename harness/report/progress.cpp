#include "report/progress.h"

#include <fmt/format.h>

#include <cstdlib>

#include "report/console.h"
#include "support/activity.h"
#include "support/error.h"

namespace ulpgate {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t most_activities_shown = 4;

Seconds longest_silence() {
  const char* given = std::getenv("ULPGATE_PROGRESS");
  if (given == nullptr || *given == '\0') return Seconds(10);
  char* end = nullptr;
  const double seconds = std::strtod(given, &end);
  const bool is_valid = *end == '\0' && seconds >= 0 && seconds <= 86400;
  if (!is_valid)
    reject("ULPGATE_PROGRESS is {}; expected seconds, up to 86400, or 0 for none",
           in_quotes(given));
  return Seconds(seconds);
}

std::string progress_line(Seconds elapsed) {
  Words busy = Activity::all();
  if (busy.size() > most_activities_shown) {
    const size_t others = busy.size() - most_activities_shown;
    busy.resize(most_activities_shown);
    busy.push_back(fmt::format("{} more", others));
  }
  return fmt::format("working for {:.0f} s{}{}", elapsed.count(), busy.empty() ? "" : ": ",
                     printable(join(busy, "; ")));
}

}  // namespace

Progress::Progress() {
  const Seconds silence = longest_silence();
  if (silence == Seconds(0)) return;
  thread_ = std::jthread([this, silence](const std::stop_token& stop) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    const auto due = [&] {
      return std::max(start, Console::last_output()) + std::chrono::ceil<Clock::duration>(silence);
    };
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!stopped_.wait_until(lock, stop, due(), [&] { return stop.stop_requested(); })) {
      if (Clock::now() >= due()) Console().aside(progress_line(Clock::now() - start));
    }
  });
}

}  // namespace ulpgate
