#include "results/journal.h"

#include <fcntl.h>

namespace ulpgate {

Journal::Journal(const Path& path, Results run) : run_(std::move(run)) {
  run_.interrupted = true;
  run_.results = {};
  const std::string text = render_head(run_).append(results_tail);
  end_ = std::ssize(text) - std::ssize(results_tail);
  StagedFile staged(path, text);
  file_ = Descriptor(checked(open(staged.path().c_str(), O_WRONLY | O_CLOEXEC), path));
  staged.commit();
}

bool Journal::write_at_end(std::string_view text) const {
  return pwrite(file_.get(), text.data(), text.size(), end_) == std::ssize(text);
}

void Journal::add(const Result& result) {
  const std::scoped_lock lock(mutex_);
  const std::string line = render_result(result, run_.platforms.at(result.platform), empty_);
  if (write_at_end(line + std::string(results_tail))) {
    end_ += std::ssize(line);
    empty_ = false;
  } else if (write_at_end(results_tail)) {
    [[maybe_unused]] const int status = ftruncate(file_.get(), end_ + std::ssize(results_tail));
  }
}

}  // namespace ulpgate
