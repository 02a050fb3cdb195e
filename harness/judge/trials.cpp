#include "judge/trials.h"

#include <algorithm>
#include <set>

#include "judge/assess.h"
#include "ops/context.h"
#include "ops/op.h"

namespace ulpgate {
namespace {

constexpr double flop_of_a_trial = 4e8;
// A sample is complete once it has the first two, or the third.
constexpr int64_t enough_off = 64;
constexpr size_t enough_values = 512;
constexpr size_t most_values = 1 << 14;
constexpr int64_t run_length = 64;

constexpr double most_lone_sums = 128;
constexpr double terms_of_a_screen = 2e5;
constexpr size_t fewest_rows = 4;
constexpr size_t values_of_rows = 32;
// In values or terms that are read. It bounds the guesses at a large failure.
constexpr double work_of_all_guesses = 1e8;
constexpr double flop_as_slow_as_a_value = 16;
constexpr double slowness_of_f64 = 30;

// Errors far beyond f32's need none of the slow references for f64.
Context no_wider_than_needed(Context context, const Assessment& assessment) {
  constexpr double beyond_f32 = 0x1p32;
  if (context.model.accumulator == DType::f64 && !context.model.exact_sums &&
      assessment.error.rms > beyond_f32)
    context.model.accumulator = DType::f32;
  return context;
}

double input_values(const Context& context) {
  double count = 0;
  for (const auto& input : context.inputs) count += static_cast<double>(input.second.count());
  return count;
}

// Values that are equal in both output and answer are one piece of evidence.
class SeenValues {
 public:
  bool is_new(double actual, double answer) {
    return seen_.emplace(std::bit_cast<uint64_t>(actual), std::bit_cast<uint64_t>(answer)).second;
  }

 private:
  std::set<std::pair<uint64_t, uint64_t>> seen_;
};

Context also_declaring(Context context, const Arithmetic& added) {
  context.model.arithmetic = loosest(context.model.arithmetic, added);
  return context;
}

}  // namespace

Trials::Trials(const Context& context, const Tensors& outputs, const std::string& name,
               const Assessment& assessment, const std::vector<Element>& worst,
               const TrialReference& judged)
    : judged_context_(context),
      context_(no_wider_than_needed(context, assessment)),
      outputs_(outputs),
      name_(name),
      output_(outputs.at(name)),
      judged_(judged) {
  const Reference whole = reference_for(context_, name);
  if (whole.sample && whole.flop > flop_of_a_trial) share_ = flop_of_a_trial / whole.flop;
  take_sample(share_ < 1 ? whole.sample(share_) : whole);
  const Op& op = *op_of(context.problem);
  const double terms = whole.flop / 2 / static_cast<double>(output_.count());
  double work = input_values(context);
  if (op.cost) {
    work += op.cost(context.problem).flop / flop_as_slow_as_a_value;
  } else if (whole.with_witness && op.multiplies_matrices) {
    choose_rows();
    work += terms * static_cast<double>(chosen_.size());
  } else if (whole.with_witness && terms > 0) {
    has_lone_sums_ = true;
    choose_lone_sums(worst, terms);
    work = terms * static_cast<double>(chosen_.size());
  }
  if (context_.model.accumulator == DType::f64) work *= slowness_of_f64;
  screen_ = chosen_.empty() ? sample_ : at(whole, chosen_);
  guesses_left_ = std::max<int64_t>(std::llround(work_of_all_guesses / (work + 1)), 4);
}

Reference Trials::sampled(const Context& trial) const {
  const Reference whole = reference_for(trial, name_);
  return share_ < 1 && whole.sample ? whole.sample(share_) : whole;
}

void Trials::take_sample(const Reference& reference) {
  SeenValues seen;
  int64_t off = 0;
  const auto is_complete = [&] {
    return (off >= enough_off && sample_.size() >= enough_values) || sample_.size() >= most_values;
  };
  for (int64_t tile = 0; tile < reference.tile_count && !is_complete(); ++tile) {
    Residual all;
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      append(all, ScoredBlock(output_, indices, values));
    });
    if (count_off(all) == 0 && (tile + 1 < reference.tile_count || !sample_.empty())) continue;
    const int64_t step = divide_up(std::ssize(all), most_values);
    for (int64_t place = 0; place < std::ssize(all); ++place) {
      const Point& point = all[place];
      const bool wanted = place / run_length % step == 0 || (point.is_off() && off < enough_off);
      if (!wanted || point.error_bound == INFINITY || !seen.is_new(point.actual, point.answer))
        continue;
      places_[tile].push_back(place);
      sample_.push_back(point);
      off += point.is_off() ? 1 : 0;
    }
  }
}

// Half of them are wrong, if so many are.
void Trials::choose_lone_sums(const std::vector<Element>& worst, double terms) {
  const auto wanted =
      static_cast<size_t>(std::clamp(terms_of_a_screen / terms, 4.0, most_lone_sums));
  SeenValues seen;
  const auto add = [&](int64_t index, double actual, double answer) {
    if (seen.is_new(actual, answer)) chosen_.push_back(index);
  };
  for (const Element& element : worst) add(element.index, element.actual, element.expected);
  for (const Point& point : sample_) {
    if (point.is_off() && 2 * chosen_.size() < wanted) add(point.index, point.actual, point.answer);
  }
  const size_t step = std::max<size_t>(2 * sample_.size() / wanted, 1);
  for (size_t i = 0; i < sample_.size() && chosen_.size() < wanted; i += step)
    add(sample_[i].index, sample_[i].actual, sample_[i].answer);
}

// Those with the most wrong values. A row costs as much as one of its values.
void Trials::choose_rows() {
  std::map<int64_t, Residual> by_row;
  for (const Point& point : sample_) by_row[point.index / output_.shape().back()].push_back(point);
  std::multimap<int64_t, const Residual*, std::greater<>> by_count;
  for (const auto& [row, points] : by_row) by_count.emplace(count_off(points), &points);
  size_t rows = 0;
  for (const auto& [count, points] : by_count) {
    if (++rows > fewest_rows && chosen_.size() >= values_of_rows) break;
    for (const Point& point : *points) chosen_.push_back(point.index);
  }
}

Residual Trials::at(const Reference& reference, const Indices& indices) const {
  Residual residual;
  if (reference.with_witness)
    append(residual, ScoredBlock(output_, indices, reference.with_witness(indices)));
  return residual;
}

Residual Trials::sample_under(const Context& trial) const {
  const Reference reference = sampled(trial);
  Residual residual;
  for (const auto& entry : places_) {
    if (entry.first >= reference.tile_count) return {};
    auto next = entry.second.begin();
    int64_t first = 0;
    reference.evaluate(entry.first, [&](const Indices& indices, const Noisy& values) {
      Indices within;
      Indices chosen;
      for (; next != entry.second.end() && *next < first + std::ssize(indices); ++next) {
        within.push_back(*next - first);
        chosen.push_back(indices[within.back()]);
      }
      first += std::ssize(indices);
      if (!within.empty()) append(residual, ScoredBlock(output_, chosen, values.gather(within)));
    });
  }
  return std::ranges::equal(residual, sample_, {}, &Point::index, &Point::index) ? residual
                                                                                 : Residual();
}

Residual Trials::screen_under(const Context& trial) const {
  return chosen_.empty() ? sample_under(trial) : at(reference_for(trial, name_), chosen_);
}

bool Trials::reproduces(const Context& trial, double evidence) const {
  if (chosen_.empty()) return fit_of(screen_, sample_under(trial)).reproduces(evidence);
  const Reference reference = reference_for(trial, name_);
  // The first few rule nearly every guess out, at next to no cost.
  constexpr int64_t few = 4;
  if (std::ssize(chosen_) > few &&
      count_off(at(reference, {chosen_.begin(), chosen_.begin() + few})) == few)
    return false;
  return fit_of(screen_, at(reference, chosen_)).reproduces(evidence);
}

bool Trials::suits_the_others(const Context& trial) const {
  return std::ranges::all_of(outputs_, [&](const auto& other) {
    return other.first == name_ ||
           assess(judged_(trial, other.first), other.second, {}).verdict != Verdict::fail;
  });
}

Words Trials::narrow_types() const {
  double errors = 0;
  double answers = 0;
  for (const Point& point : sample_) {
    if (!point.is_off() || !point.is_finite()) continue;
    errors += square(point.error);
    answers += square(point.answer);
  }
  Words types;
  for (const DType type : {DType::f32, DType::f16, DType::bf16}) {
    if (info_of(type).digits < info_of(context_.model.accumulator).digits &&
        errors >= answers * square(format_of(type).unit_roundoff() / 4096))
      types.push_back(name_of(type));
  }
  return types;
}

bool Trials::may_guess() { return guesses_left_-- > 0; }

Context Trials::allowing(const Arithmetic& added) const { return also_declaring(context_, added); }

std::optional<Diagnosis::Declaration> Trials::declaration(const Arithmetic& added,
                                                          bool reproduces) const {
  const Context trial = also_declaring(judged_context_, added);
  if (trial.model.arithmetic == context_.model.arithmetic ||
      assess(judged_(trial, name_), output_, {}).verdict != Verdict::pass)
    return std::nullopt;
  return Diagnosis::Declaration{added, trial.model.arithmetic, reproduces};
}

}  // namespace ulpgate
