#include "ops/head_matrix.h"

#include "tensor/codec.h"

namespace ulpgate {
namespace {

constexpr int64_t most_bytes_held = 12 << 20;
// Of a block of rows, which fits the first-level cache, and of some whole columns.
constexpr int64_t values_in_a_block = 2048;
constexpr int64_t values_in_columns = 1 << 18;

template <class Visit>
void in_parts(KeyRange whole, int64_t size, Visit visit) {
  for (int64_t first = whole.first; first < whole.end; first += size)
    visit(KeyRange{first, std::min(first + size, whole.end)});
}

// How many lines of this length make so many values.
int64_t lines_in(int64_t values, int64_t length) {
  return divide_up(values, std::max<int64_t>(length, 1));
}

}  // namespace

RowBlocks one_column(std::vector<double> values) {
  return [values = std::move(values)](const auto& visit) { visit(0, values); };
}

HeadMatrix::HeadMatrix(const Context& context, std::string input, Indices starts, int64_t width)
    : context_(context), input_(std::move(input)), starts_(std::move(starts)), width_(width) {
  if (may_hold(sizeof(double))) {
    held_.resize(starts_.size() * width_);
    read_rows(all_rows(), held_.data());
  }
  int64_t small = 0;
  int64_t zeros = 0;
  values(all_rows())([&](size_t, std::span<const double> block) {
    const auto count = [&](auto test) {
      return count_where(block.size(), [=](size_t i) { return test(std::abs(block[i])); });
    };
    largest_ =
        std::max(largest_, max_over(block.size(), [=](size_t i) { return std::abs(block[i]); }));
    // Nearly every block has no zero, subnormal or NaN.
    if (count([](double size) { return size >= FLT_MIN; }) == std::ssize(block)) return;
    small += count([](double size) { return size < FLT_MIN; });
    zeros += count([](double size) { return size == 0; });
    is_finite_ = is_finite_ && count(is_nan) == 0;
  });
  is_finite_ = is_finite_ && finite(largest_);
  if (is_finite_ && small == zeros) plain_ = noise_if_plain(ordinary_range(DType::f32), zeros > 0);
}

std::optional<PlainValues> HeadMatrix::noise_if_plain(OrdinaryRange range, bool has_zeros) const {
  const Converted* from = context_.conversion_of(context_.inputs.at(input_));
  const Conversion conversion = from == nullptr ? Conversion() : from->conversion;
  const std::optional<FloatFormat> format = declared_rounding(context_.model, conversion);
  if (context_.model.accumulator == DType::f64 || context_.computed.contains(input_) ||
      !range.holds(largest_) || (conversion.rounds && from->zero_points) ||
      (format && format->smallest_normal > range.smallest))
    return std::nullopt;
  const Noisy one = context_.operand(Noisy::input(DType::f32, std::array{1.0}), conversion);
  const Triple<double> noise = one.as<double>().get(0);
  return PlainValues{noise.variance, noise.error_bound, largest_, has_zeros};
}

bool HeadMatrix::may_hold(int64_t bytes_per_value) const {
  return std::ssize(starts_) * width_ * bytes_per_value <= most_bytes_held;
}

void HeadMatrix::read_rows(KeyRange rows, double* target) const {
  const Tensor& tensor = context_.inputs.at(input_);
  if (tensor.is_mapped()) {
    for (int64_t row = rows.first; row < rows.end; ++row)
      target = std::ranges::copy(tensor.load(starts_[row], width_), target).out;
    return;
  }
  with_codec(tensor.dtype(), [&]<class Codec>(Codec codec) {
    vectorised([&, width = width_] {
      for (int64_t row = rows.first; row < rows.end; ++row, target += width) {
        const auto* source = tensor.data<typename Codec::Stored>() + starts_[row];
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) target[i] = codec.read(source[i]);
      }
    });
  });
}

std::vector<double> HeadMatrix::read_columns(KeyRange rows, int64_t first, int64_t count) const {
  const Tensor& tensor = context_.inputs.at(input_);
  if (tensor.is_mapped()) return tensor.gather(places(rows, {first, first + count}, true));
  std::vector<double> columns(rows.size() * count);
  with_codec(tensor.dtype(), [&]<class Codec>(Codec codec) {
    in_parts(rows, 64, [&](KeyRange part) {
      for (int64_t i = 0; i < count; ++i) {
        const auto* source = tensor.data<typename Codec::Stored>() + first + i;
        for (int64_t row = part.first; row < part.end; ++row)
          columns[i * rows.size() + row - rows.first] = codec.read(source[starts_[row]]);
      }
    });
  });
  return columns;
}

RowBlocks HeadMatrix::values(KeyRange rows) const {
  return [this, rows](const auto& visit) {
    Numbers<double> block;
    in_parts(rows, lines_in(values_in_a_block, width_), [&](KeyRange part) {
      const size_t count = part.size() * width_;
      if (!held_.empty())
        return visit(part.first - rows.first, {&held_[part.first * width_], count});
      block.resize(count);
      read_rows(part, block.data());
      visit(part.first - rows.first, block);
    });
  };
}

Indices HeadMatrix::places(KeyRange rows, KeyRange columns, bool by_column) const {
  Indices all(rows.size() * columns.size());
  const int64_t row_step = by_column ? 1 : columns.size();
  const int64_t column_step = by_column ? rows.size() : 1;
  for (int64_t row = 0; row < rows.size(); ++row) {
    for (int64_t i = 0; i < columns.size(); ++i)
      all[row * row_step + i * column_step] = starts_[rows.first + row] + columns.first + i;
  }
  return all;
}

Noisy HeadMatrix::load(KeyRange rows, KeyRange columns, bool by_column) const {
  return context_.load(input_, places(rows, columns, by_column));
}

Noisy HeadMatrix::row_sums(const Noisy& weights, KeyRange rows, Witness witness) const {
  const NoiseModel& model = context_.model;
  if (plain_ && width_ > 1) {
    PlainSums sums(rows.size(), weights, *plain_);
    values(rows)(std::bind_front(&PlainSums::add_rows, &sums));
    Numbers<double> terms(width_);
    auto result = sums.finish(model, witness, width_, [&](int64_t row) {
      read_rows({rows.first + row, rows.first + row + 1}, terms.data());
      return std::span<const double>(terms);
    });
    if (result) return *std::move(result);
  }
  if (rows.size() == all_rows().size() && may_hold(bytes_of_noisy(model.accumulator))) {
    if (!held_noisy_[0]) held_noisy_[0] = load(rows, {0, width_}, false);
    return weighted_sums(*held_noisy_[0], weights, rows.size(), model, witness);
  }
  Noisy result = Noisy::zeros(model.accumulator, rows.size());
  in_parts(rows, lines_in(values_in_a_block, width_), [&](KeyRange part) {
    result.assign(part.first - rows.first, weighted_sums(load(part, {0, width_}, false), weights,
                                                         part.size(), model, witness));
  });
  return result;
}

Noisy HeadMatrix::column_sums(const Noisy& weights, KeyRange rows, Witness witness) const {
  if (plain_ && all_rows().size() > 1 && width_ > 0) {
    PlainSums sums(width_, weights, *plain_);
    values(rows)(std::bind_front(&PlainSums::add_columns, &sums));
    const int64_t at_once = lines_in(values_in_columns, rows.size());
    std::vector<double> columns;
    auto result = sums.finish(context_.model, witness, all_rows().size(), [&](int64_t column) {
      if (column % at_once == 0)
        columns = read_columns(rows, column, std::min(at_once, width_ - column));
      return std::span(columns).subspan(column % at_once * rows.size(), rows.size());
    });
    if (result) return *std::move(result);
  }
  return of_columns(rows, [&](const Noisy& columns, size_t count) {
    return weighted_sums(columns, weights, count, context_.model, witness);
  });
}

Noisy HeadMatrix::of_columns(KeyRange rows,
                             const std::function<Noisy(const Noisy&, size_t)>& function) const {
  const DType accumulator = context_.model.accumulator;
  if (rows.size() == all_rows().size() && may_hold(bytes_of_noisy(accumulator))) {
    if (!held_noisy_[1]) held_noisy_[1] = load(rows, {0, width_}, true);
    return function(*held_noisy_[1], width_);
  }
  Noisy result = Noisy::zeros(accumulator, width_);
  in_parts({0, width_}, lines_in(values_in_columns, rows.size()), [&](KeyRange columns) {
    result.assign(columns.first, function(load(rows, columns, true), columns.size()));
  });
  return result;
}

}  // namespace ulpgate
