#include "reference/loop_nest.h"

#include <algorithm>
#include <utility>

#include "tensor/codec.h"

namespace ulpgate {
namespace {

// Any offset plus this, once for each window, is negative.
constexpr int64_t outside = -(int64_t{1} << 60);

// Where the lines of one panel begin.
struct Starts {
  std::array<int64_t, Panels::width> offsets;
  bool adjacent;
};

// The lines' starts depend on a term only through its tap: its shifts along the windows.
struct Term {
  int64_t offset;
  size_t tap;  // the index of its first Starts
};

template <class Locate>
void add_starts(const Positions& lines, int64_t padded_lines, Locate locate,
                std::vector<Starts>& all) {
  for (int64_t first = 0; first < padded_lines; first += Panels::width) {
    Starts& starts = all.emplace_back(Starts{{}, true});
    for (int64_t i = 0; i < Panels::width; ++i) {
      const int64_t offset = first + i < std::ssize(lines) ? locate(lines[first + i]) : outside;
      starts.offsets[i] = offset;
      starts.adjacent = starts.adjacent && offset >= 0 && offset == starts.offsets[0] + i;
    }
  }
}

template <class Codec>
void copy_slice(const Codec& codec, const typename Codec::Stored* source, const Starts& starts,
                double* slice) {
  if (starts.adjacent) {
    source += starts.offsets[0];
    for (int64_t i = 0; i < Panels::width; ++i) slice[i] = codec.read(source[i]);
    return;
  }
  for (int64_t i = 0; i < Panels::width; ++i) {
    slice[i] = starts.offsets[i] < 0 ? 0 : codec.read(source[starts.offsets[i]]);
  }
}

// It is read in its own order, since each run of neighbours is mapped in one go.
void copy_mapped_panels(const Tensor& tensor, const std::vector<Starts>& starts,
                        const std::vector<Term>& terms, bool lines_are_near, Panels& panels) {
  const auto [outer, inner] = lines_are_near ? std::pair(panels.depth(), panels.lines())
                                             : std::pair(panels.lines(), panels.depth());
  Indices places;
  std::vector<double*> targets;
  for (int64_t i = 0; i < outer; ++i) {
    places.clear();
    targets.clear();
    for (int64_t j = 0; j < inner; ++j) {
      const auto [line, k] = lines_are_near ? std::pair(j, i) : std::pair(i, j);
      const int64_t start =
          starts[terms[k].tap + line / Panels::width].offsets[line % Panels::width];
      double* const target = panels.line(line) + k * Panels::width;
      *target = 0;
      if (start < 0) continue;
      places.push_back(start + terms[k].offset);
      targets.push_back(target);
    }
    const std::vector<double> values = tensor.gather(places);
    for (size_t j = 0; j < values.size(); ++j) *targets[j] = values[j];
  }
}

void copy_panels(const Tensor& tensor, const std::vector<Starts>& starts,
                 const std::vector<Term>& terms, Panels& panels) {
  // Follow the tensor's own order: a few terms of every line at once, where terms lie far apart.
  const bool far_apart = terms.size() > 1 && terms[1].offset - terms[0].offset > 64;
  if (tensor.is_mapped()) return copy_mapped_panels(tensor, starts, terms, far_apart, panels);
  const size_t chunk = far_apart ? 8 : terms.size();
  with_codec(tensor.dtype(), [&]<class Codec>(Codec codec) {
    for (size_t first = 0; first < terms.size(); first += chunk) {
      const size_t end = std::min(first + chunk, terms.size());
      for (int64_t panel = 0; panel < panels.lines() / Panels::width; ++panel) {
        double* packed = panels.line(panel * Panels::width);
        for (size_t k = first; k < end; ++k) {
          copy_slice(codec, tensor.data<typename Codec::Stored>() + terms[k].offset,
                     starts[terms[k].tap + panel], packed + k * Panels::width);
        }
      }
    }
  });
}

}  // namespace

void Position::move(const Loop& loop, int64_t turns) {
  a += turns * loop.a;
  b += turns * loop.b;
  y += turns * loop.y;
  bias += turns * loop.bias;
  shifts[loop.window] += turns * loop.shift;
}

int64_t turns_of(const std::vector<Loop>& loops) {
  int64_t turns = 1;
  for (const Loop& loop : loops) turns *= loop.size;
  return turns;
}

Positions positions_of(const std::vector<Loop>& loops, int64_t first, int64_t limit,
                       Position start) {
  Positions positions(std::min(limit, turns_of(loops) - first));
  if (positions.empty()) return positions;
  std::vector<int64_t> counters(loops.size());
  for (size_t i = loops.size(); i-- > 0; first /= loops[i].size) {
    counters[i] = first % loops[i].size;
    start.move(loops[i], counters[i]);
  }
  for (Position& position : positions) {
    position = start;
    for (size_t i = loops.size(); i-- > 0;) {
      start.move(loops[i], 1);
      if (++counters[i] < loops[i].size) break;
      start.move(loops[i], -std::exchange(counters[i], 0));
    }
  }
  return positions;
}

void pack(const Tensor& tensor, int64_t Position::*offset, const Positions& lines,
          const Positions& depth, Panels& panels) {
  panels.resize(round_up(std::ssize(lines), row_multiple), std::ssize(depth));
  std::vector<Starts> starts;
  add_starts(
      lines, panels.lines(), [&](const Position& line) { return line.*offset; }, starts);
  std::vector<Term> terms;
  terms.reserve(depth.size());
  for (const Position& term : depth) terms.push_back({term.*offset, 0});
  copy_panels(tensor, starts, terms, panels);
}

LoopNest::LoopNest(Contraction contraction) : Contraction(std::move(contraction)) {
  if (turns_of(batch) * turns_of(rows) * turns_of(columns) == 0 || turns_of(depth) == 0) return;
  for (const Window& window : windows) {
    WindowTable table;
    int64_t highest = 0;
    for (const std::vector<Loop>* loops : {&columns, &depth}) {
      for (const Loop& loop : *loops) {
        if (loop.window == tables_.size())
          (loop.shift < 0 ? table.lowest_shift : highest) += loop.shift * (loop.size - 1);
      }
    }
    for (int64_t at = window.origin + table.lowest_shift; at <= window.origin + highest; ++at) {
      const bool inside = at >= 0 && at % window.divisor == 0 && at / window.divisor < window.size;
      table.offsets.push_back(inside ? at / window.divisor * window.step : outside);
    }
    tables_.push_back(std::move(table));
  }
}

Position LoopNest::position_of(int64_t output_index) const {
  Position at;
  for (const std::vector<Loop>* loops : {&batch, &rows, &columns}) {
    for (const Loop& loop : *loops) {
      if (loop.size > 1) at.move(loop, output_index / loop.y % loop.size);
    }
  }
  return at;
}

int64_t LoopNest::locate_b(const Position& column, const Position& term) const {
  int64_t offset = column.b + term.b;
  for (size_t i = 0; i < tables_.size(); ++i) {
    offset += tables_[i].offsets[column.shifts[i] + term.shifts[i] - tables_[i].lowest_shift];
  }
  return offset;
}

void LoopNest::pack_b(const Positions& column_positions, const Positions& terms,
                      Panels& panels) const {
  panels.resize(round_up(std::ssize(column_positions), column_multiple), std::ssize(terms));
  std::vector<Starts> starts;
  std::map<std::array<int64_t, max_windows>, size_t> taps;
  std::vector<Term> placed;
  placed.reserve(terms.size());
  for (const Position& term : terms) {
    const auto [tap, is_new] = taps.try_emplace(term.shifts, starts.size());
    if (is_new) {
      const auto locate = [&](const Position& at) { return locate_b(at, {.shifts = term.shifts}); };
      add_starts(column_positions, panels.lines(), locate, starts);
    }
    placed.push_back({term.b, tap->second});
  }
  copy_panels(b, starts, placed, panels);
}

}  // namespace ulpgate
