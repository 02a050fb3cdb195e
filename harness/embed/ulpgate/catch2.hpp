// A matcher for Catch2 3 and 2.13:
//
//   CHECK_THAT(y, ulpgate::computes("matmul", {{"a", {a, {8, 64}}}, {"b", {b, {64, 24}}}}));
#pragma once

#include "judge.hpp"

#if __has_include(<catch2/matchers/catch_matchers.hpp>)
#include <catch2/matchers/catch_matchers.hpp>
#else
#include <catch2/catch.hpp>
#endif

namespace ulpgate::embed {

// Catch2 3 has MatcherBase in the second, and 2.13 in the first.
namespace catch2 {
using namespace Catch;
using namespace Catch::Matchers;
}  // namespace catch2

class Computes : public catch2::MatcherBase<Buffer> {
 public:
  explicit Computes(Request request) : request_(std::move(request)) {}

  bool match(const Buffer& output) const override {
    last_ = judge(request_, output);
    return last_.passed;
  }

  std::string describe() const override {
    return "is " + request_.output + " of " + request_.op + "\n" + last_.message;
  }

 private:
  Request request_;
  mutable Judgement last_ = {};
};

}  // namespace ulpgate::embed

namespace ulpgate {

// The arguments are those of embed::Request.
inline embed::Computes computes(std::string op, std::map<std::string, embed::Buffer> inputs,
                                std::string settings = "{}", std::string output = "y") {
  return embed::Computes(
      {std::move(op), std::move(inputs), std::move(settings), std::move(output)});
}

}  // namespace ulpgate
