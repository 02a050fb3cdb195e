// Results in order, in little memory. Nearly all of a large run's are passes that differ only in
// their names and numbers, so they share the rest.
#pragma once

#include <deque>
#include <iterator>

#include "results/record.h"

namespace ulpgate {

struct Result;

class ResultList {
 public:
  // It gives each result by value, so no reference to one outlives a turn of a loop.
  class Iterator {
   public:
    using iterator_concept = std::input_iterator_tag;
    using value_type = Result;
    using difference_type = std::ptrdiff_t;

    Iterator() = default;
    Iterator(const ResultList& list, size_t place) : list_(&list), place_(place) {}

    Result operator*() const;
    Iterator& operator++() {
      ++place_;
      return *this;
    }
    void operator++(int) { ++place_; }
    bool operator==(const Iterator&) const = default;

   private:
    const ResultList* list_ = nullptr;
    size_t place_ = 0;
  };

  ResultList() = default;
  ResultList(std::vector<Result> results);

  void push_back(Result result);

  size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  Result at(size_t place) const;
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }
  // For a caller that changes or sorts them.
  std::vector<Result> unpacked() const;

 private:
  struct Entry {
    std::shared_ptr<const Result> rest;
    // These are empty in that.
    std::string id;
    std::string case_name;
    int64_t line = 0;
    double seconds = 0;
    std::optional<ErrorStats> error;
    std::map<std::string, ErrorStats> errors;
    std::vector<double> samples;
    std::string digests;  // one after another
    std::array<uint32_t, 4> digest_sizes = {};

    void swap_with(Result& result);
  };

  std::deque<Entry> entries_;
  // By the judge's version, which JSON has only beside an error, and their JSON.
  std::map<std::pair<int64_t, std::string>, std::shared_ptr<const Result>> rests_;
};

}  // namespace ulpgate
