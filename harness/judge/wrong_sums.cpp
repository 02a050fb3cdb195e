#include "judge/wrong_sums.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <set>

#include "formula/guesses.h"

namespace ulpgate {
namespace {

using Terms = std::span<const double>;

// Only a far longer sum than this stalls in f32.
constexpr int64_t long_sum = 1 << 16;
constexpr size_t most_lengths = 3;
constexpr int64_t shortest_slice = 8;

struct SumGuess : Slip {
  int64_t tile = 1;  // parts are whole numbers of these
};

const SumGuess stall = {{Slip::Kind::stalls, "", "f32", 1}};

double total_of(Terms terms) { return std::accumulate(terms.begin(), terms.end(), 0.0); }

// `next` gives the running total after one more block.
template <class Next>
double error_in_blocks(Terms terms, size_t block, Next next) {
  double total = 0;
  for (size_t first = 0; first < terms.size(); first += block)
    total = next(total, total_of(terms.subspan(first, std::min(block, terms.size() - first))));
  return total - total_of(terms);
}

double cut_to_f32(double value) {
  const auto nearest = static_cast<float>(value);
  return std::abs(nearest) > std::abs(value) ? std::nextafter(nearest, 0.F) : nearest;
}

// What a slip adds to the sum of these terms. Its `number` must suit their count.
double error_of(const SumGuess& slip, DType type, Terms terms) {
  const auto number = static_cast<size_t>(slip.number);
  switch (slip.kind) {
    case Slip::Kind::drops_first:
      return -terms.front();
    case Slip::Kind::drops_last:
      return -total_of(terms.last(std::min(number, terms.size())));
    case Slip::Kind::drops_term:
      return number < terms.size() ? -terms[number] : 0;
    case Slip::Kind::repeats_term:
      return number < terms.size() ? terms[number] : 0;
    case Slip::Kind::truncating_accumulator:
      return error_in_blocks(terms, number,
                             [](double total, double part) { return cut_to_f32(total + part); });
    case Slip::Kind::narrow_parts:
      return error_in_blocks(
          terms, round_up(divide_up(std::ssize(terms), slip.number), slip.tile),
          [&](double total, double part) { return total + round_to(type, part); });
    default:
      return error_in_blocks(
          terms, number, [&](double total, double part) { return round_to(type, total + part); });
  }
}

Missum missum_of(const SumGuess& slip) {
  return [slip, type = slip.value.empty() ? DType::f32 : type_named(slip.value)](Terms terms) {
    const bool struck = !terms.empty() && (slip.terms == 0 || slip.terms == std::ssize(terms));
    const double error = struck ? error_of(slip, type, terms) : 0;
    return std::isnan(error) ? 0 : error;
  };
}

class SumSearch {
 public:
  explicit SumSearch(const Trials& trials) : trials_(trials) {
    if (const Problem& problem = trials.context().problem; problem.formula)
      product_lengths_ = tried_product_lengths(problem, trials.name());
    std::mutex mutex;
    const Missum watch = [&](Terms terms) {
      const std::scoped_lock lock(mutex);
      if (terms.size() > 1) lengths_.insert(std::ssize(terms));
      if (trials.has_lone_sums() && std::ssize(terms) <= long_sum)
        terms_.emplace_back(terms.begin(), terms.end());
      return 0;
    };
    trials.screen_under(with(watch));
  }

  WrongSum find() const {
    if (lengths_.empty()) return {};
    std::vector<SumGuess> guesses;
    if (longest() > long_sum && trials_.lone_terms() <= long_sum) guesses.push_back(stall);
    add_missing_terms(guesses);
    if (std::optional<Slip> slip = first_that_reproduces(guesses)) return {slip};
    guesses = {{{Slip::Kind::truncating_accumulator, "", "", 8}}};
    WrongSum found;
    for (const std::string& type : trials_.narrow_types()) {
      const double size = type == "f32" ? INFINITY : size_beside_accumulator(type);
      if (!(size <= 16)) continue;
      found.may_be_narrow = true;
      found.is_sized_as_narrow = found.is_sized_as_narrow || (size >= 0.5 && size <= 2);
      for (const int64_t length : lengths_of_narrow_sums()) add_narrow_sums(type, length, guesses);
    }
    found.slip = first_that_reproduces(guesses);
    return found;
  }

 private:
  int64_t longest() const { return *lengths_.begin(); }

  Context with(const Missum& missum) const {
    Context trial = trials_.context();
    trial.model.missum = &missum;
    return trial;
  }

  // The sums of one length may be wrong, or all of them.
  Indices struck_lengths() const {
    if (lengths_.size() == 1) return {longest()};
    if (trials_.has_lone_sums() || lengths_.size() > most_lengths) return {0};
    Indices lengths(lengths_.begin(), lengths_.end());
    lengths.push_back(0);
    return lengths;
  }

  // A kernel mostly has one kind of accumulator, but may split only one of a formula's products.
  Indices lengths_of_narrow_sums() const {
    if (lengths_.size() == 1) return {longest()};
    Indices lengths = {0};
    std::ranges::copy(product_lengths_, std::back_inserter(lengths));
    return lengths;
  }

  void add_missing_terms(std::vector<SumGuess>& guesses) const {
    for (const int64_t length : struck_lengths()) {
      std::set<int64_t> tails = {1};
      for (const int64_t vector : {4, 8, 16, 32, 64}) {
        if (length > vector && length % vector > 0) tails.insert(length % vector);
      }
      for (const int64_t tail : tails)
        guesses.push_back({{Slip::Kind::drops_last, "", "", tail, length}});
      guesses.push_back({{Slip::Kind::drops_first, "", "", 1, length}});
    }
    if (terms_.size() != trials_.screen().size()) return;
    for (const Slip::Kind kind : {Slip::Kind::drops_term, Slip::Kind::repeats_term})
      guesses.push_back({{kind, "", "", likeliest_term(), struck_lengths().front()}});
  }

  // The place whose terms are most nearly proportional to the errors.
  int64_t likeliest_term() const {
    std::vector<double> products(longest());
    std::vector<double> squares(longest());
    for (size_t i = 0; i < terms_.size(); ++i) {
      const Point& point = trials_.screen()[i];
      if (!point.is_finite() || point.variance() == 0) continue;
      for (size_t k = 0; k < terms_[i].size(); ++k) {
        products[k] += terms_[i][k] * point.error / point.variance();
        squares[k] += square(terms_[i][k]) / point.variance();
      }
    }
    std::ranges::transform(products, squares, products.begin(), [](double product, double norm) {
      return norm > 0 && std::isfinite(norm) ? square(product) / norm : 0;
    });
    return std::ranges::max_element(products) - products.begin();
  }

  // The fewest roundings come first: a shorter block that gives the same values says no more.
  void add_narrow_sums(const std::string& type, int64_t length,
                       std::vector<SumGuess>& guesses) const {
    const int64_t terms = length == 0 ? longest() : length;
    const bool may_split = trials_.has_lone_sums() || product_lengths_.contains(length);
    if (may_split) guesses.push_back({{Slip::Kind::narrow_parts, "", type, 1, length}});
    for (const int64_t block : {64, 32, 16, 8, 1}) {
      if (block < terms || (block == 32 && !trials_.has_lone_sums()))
        guesses.push_back({{Slip::Kind::narrow_accumulator, "", type, block, length}});
    }
    if (!may_split) return;
    std::set<int64_t> tried;
    for (const int64_t tile : {16, 32, 64, 1}) {
      for (const int64_t parts : {4, 2, 3, 8, 16}) {
        const int64_t slice = round_up(divide_up(terms, parts), tile);
        if (slice >= shortest_slice && slice < terms && tried.insert(slice).second)
          guesses.push_back({{Slip::Kind::narrow_parts, "", type, parts, length}, tile});
      }
    }
  }

  // The kernel's squared errors over those that an accumulator of this type makes.
  double size_beside_accumulator(const std::string& type) const {
    const Missum missum = missum_of({{Slip::Kind::narrow_accumulator, "", type, 1}});
    const Residual& own = trials_.screen();
    Residual made = trials_.screen_under(with(missum));
    if (made.size() != own.size()) return INFINITY;
    for (size_t i = 0; i < own.size(); ++i)
      made[i].error = std::sqrt(square(made[i].answer - own[i].answer) + own[i].variance());
    return squares_of(own, own) / squares_of(made, own);
  }

  std::optional<Slip> first_that_reproduces(const std::vector<SumGuess>& guesses) const {
    for (const SumGuess& slip : guesses) {
      const Missum missum = missum_of(slip);
      // In a formula, each way is tried for several sums.
      const double evidence = slip.is_of_precision() && product_lengths_.empty()
                                  ? evidence_of_a_rounding
                                  : evidence_of_a_slip;
      if (trials_.reproduces(with(missum), evidence)) return Slip(slip);
    }
    return std::nullopt;
  }

  const Trials& trials_;
  std::set<int64_t, std::greater<>> lengths_;
  std::set<int64_t> product_lengths_;       // in a formula
  std::vector<std::vector<double>> terms_;  // of each lone sum of the screen
};

}  // namespace

std::optional<Slip> find_stall(const Trials& trials) {
  if (trials.lone_terms() <= long_sum) return std::nullopt;
  const Missum missum = missum_of(stall);
  Context trial = trials.context();
  trial.model.missum = &missum;
  return trials.reproduces(trial, evidence_of_a_rounding) ? std::optional<Slip>(stall)
                                                          : std::nullopt;
}

WrongSum find_wrong_sum(const Trials& trials) { return SumSearch(trials).find(); }

}  // namespace ulpgate
