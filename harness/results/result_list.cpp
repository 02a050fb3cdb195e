#include "results/result_list.h"

#include "results/file.h"

namespace ulpgate {
namespace {

// Whether it has nothing of its own but what an entry holds. Its JSON then has all the rest.
bool is_ordinary(const Result& result) {
  return (result.verdict == Verdict::pass || result.verdict == Verdict::skip) && !result.stored &&
         !result.root_cause && result.record.golden.empty() && result.record.losses.empty();
}

}  // namespace

Result ResultList::Iterator::operator*() const { return list_->at(place_); }

void ResultList::Entry::swap_with(Result& result) {
  Record& record = result.record;
  std::swap(id, result.id);
  std::swap(case_name, result.case_name);
  std::swap(line, result.line);
  std::swap(seconds, result.seconds);
  std::swap(error, record.error);
  std::swap(errors, record.errors);
  std::swap(samples, record.samples);
  const std::array own = {&record.input_digest, &record.output_digest, &record.other_digest,
                          &record.problem_digest};
  const std::string held = std::exchange(digests, {});
  for (size_t i = 0, first = 0; i < own.size(); first += own[i++]->size()) {
    digests += *own[i];
    *own[i] = held.substr(first, std::exchange(digest_sizes[i], own[i]->size()));
  }
  digests.shrink_to_fit();
}

ResultList::ResultList(std::vector<Result> results) {
  for (Result& result : results) push_back(std::move(result));
}

void ResultList::push_back(Result result) {
  Entry& entry = entries_.emplace_back();
  entry.swap_with(result);
  std::shared_ptr<const Result>& rest =
      is_ordinary(result) ? rests_[{result.record.judge, render_result(result, {}, true)}]
                          : entry.rest;
  if (!rest) rest = std::make_shared<const Result>(std::move(result));
  entry.rest = rest;
}

Result ResultList::at(size_t place) const {
  Entry entry = entries_.at(place);
  Result result = *entry.rest;
  entry.swap_with(result);
  return result;
}

std::vector<Result> ResultList::unpacked() const {
  std::vector<Result> all;
  all.reserve(size());
  for (Result result : *this) all.push_back(std::move(result));
  return all;
}

}  // namespace ulpgate
