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
// What all trials may cost beside one more reference: about 0.1 s, or 3 s.
constexpr double work_of_a_brief_search = 1.5e7;
constexpr double work_of_a_full_search = 4e8;
constexpr double flop_as_slow_as_a_value = 32;
constexpr double terms_of_a_row_as_slow_as_a_value = 3;
constexpr double work_of_a_lone_term = 3;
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

bool has_values_off(const Reference& reference, int64_t tile, const Tensor& output) {
  double largest = 0;
  reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
    const std::vector<double> z = ScoredBlock(output, indices, values).z;
    largest = std::max(largest, max_over(z.size(), [&](size_t i) { return z[i]; }));
  });
  return largest > z_of_rounding;
}

Context also_declaring(Context context, const Arithmetic& added) {
  context.model.arithmetic = loosest(context.model.arithmetic, added);
  return context;
}

}  // namespace

Trials::Trials(const Context& context, const Tensors& outputs, const std::string& name,
               const Assessment& assessment, const std::vector<Element>& worst,
               const TrialReference& judged, Explain explain)
    : judged_context_(context),
      context_(no_wider_than_needed(context, assessment)),
      outputs_(outputs),
      name_(name),
      output_(outputs.at(name)),
      judged_(judged) {
  const Reference whole = reference_for(context_, name);
  if (whole.sample && whole.flop > flop_of_a_trial) share_ = flop_of_a_trial / whole.flop;
  const Reference sample = share_ < 1 ? whole.sample(share_) : whole;
  take_sample(sample);
  const Op& op = *op_of(context.problem);
  const double terms = whole.flop / 2 / static_cast<double>(output_.count());
  whole_work_ = input_values(context) + static_cast<double>(output_.count()) +
                whole.flop / flop_as_slow_as_a_value;
  const double tiles = static_cast<double>(places_.size()) / static_cast<double>(sample.tile_count);
  screen_work_ = sample_work_ = whole_work_ * std::max(share_ * tiles, whole.share_before_a_tile);
  if (!op.cost && whole.with_witness && op.multiplies_matrices) {
    choose_rows(terms);
    screen_work_ = terms * static_cast<double>(chosen_.size()) / terms_of_a_row_as_slow_as_a_value +
                   whole_work_ * whole.share_before_a_tile;
  } else if (!op.cost && whole.with_witness && terms > 0) {
    lone_terms_ = terms;
    choose_lone_sums(worst, terms);
    screen_work_ = work_of_a_lone_term * terms * static_cast<double>(chosen_.size());
  }
  screen_ = chosen_.empty() ? sample_ : at(whole, chosen_);
  const bool is_narrowed = context_.model.accumulator != context.model.accumulator;
  work_left_ = (explain == Explain::briefly ? work_of_a_brief_search : work_of_a_full_search) +
               whole_work_ * (is_narrowed ? slowness_of_f64 : 1);
  work_left_ = std::max(work_left_, screen_work_);
}

void Trials::spend(double work) const {
  if (work_left_ < work) throw OutOfTrials();
  work_left_ -= work;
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
    const bool is_last_resort = tile + 1 == reference.tile_count && sample_.empty();
    if (!is_last_resort && !has_values_off(reference, tile, output_)) continue;
    Residual all;
    reference.evaluate(tile, [&](const Indices& indices, const Noisy& values) {
      append(all, ScoredBlock(output_, indices, values));
    });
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
void Trials::choose_rows(double terms) {
  std::map<int64_t, Residual> by_row;
  for (const Point& point : sample_) by_row[point.index / output_.shape().back()].push_back(point);
  std::multimap<int64_t, const Residual*, std::greater<>> by_count;
  for (const auto& [row, points] : by_row) by_count.emplace(count_off(points), &points);
  size_t rows = 0;
  for (const auto& [count, points] : by_count) {
    const bool is_costly = terms * static_cast<double>(chosen_.size()) > terms_of_a_screen;
    if ((++rows > fewest_rows || is_costly) && chosen_.size() >= values_of_rows) break;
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
  spend(sample_work_);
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
  if (chosen_.empty()) return sample_under(trial);
  spend(screen_work_);
  return at(reference_for(trial, name_), chosen_);
}

bool Trials::reproduces(const Context& trial, double evidence) const {
  if (chosen_.empty()) return fit_of(screen_, sample_under(trial)).reproduces(evidence);
  // The first few rule nearly every guess out, at next to no cost.
  if (constexpr int64_t few = 4; std::ssize(chosen_) > few) {
    spend(screen_work_ * (has_lone_sums() ? few / static_cast<double>(chosen_.size()) : 1));
    if (count_off(at(reference_for(trial, name_), {chosen_.begin(), chosen_.begin() + few})) == few)
      return false;
  }
  return fit_of(screen_, screen_under(trial)).reproduces(evidence);
}

Verdict Trials::verdict_under(const Context& trial, const std::string& name) const {
  const Verdict verdict = assess(judged_(trial, name), outputs_.at(name), {}).verdict;
  // One that passes ends the search, or is its last step but one.
  if (verdict != Verdict::pass) work_left_ -= whole_work_;
  return verdict;
}

bool Trials::suits_the_others(const Context& trial) const {
  return std::ranges::all_of(outputs_, [&](const auto& other) {
    return other.first == name_ || verdict_under(trial, other.first) != Verdict::fail;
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

Context Trials::allowing(const Arithmetic& added) const { return also_declaring(context_, added); }

std::optional<Diagnosis::Declaration> Trials::declaration(const Arithmetic& added,
                                                          bool reproduces) const {
  const Context trial = also_declaring(judged_context_, added);
  if (trial.model.arithmetic == context_.model.arithmetic ||
      verdict_under(trial, name_) != Verdict::pass)
    return std::nullopt;
  return Diagnosis::Declaration{added, trial.model.arithmetic, reproduces};
}

}  // namespace ulpgate
