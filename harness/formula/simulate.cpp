#include "formula/simulate.h"

#include "support/activity.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

constexpr int perturbed_runs = 16;
constexpr int rough_runs = 2;

// What the bound does not cover of each change, squared.
std::vector<double> squared_changes(const Noisy& exact, const Noisy& simulated) {
  return exact.visit([&]<class Real>(const Triples<Real>& from) {
    std::vector<double> squares(from.size());
    for (size_t i = 0; i < from.size(); ++i) {
      const Real change =
          magnitude(simulated.as<Real>().value[i] - from.value[i]) - from.error_bound[i];
      squares[i] = change > 0 && finite(change) ? static_cast<double>(square(change)) : 0;
    }
    return squares;
  });
}

Noisy with_at_least(const Noisy& x, const std::vector<double>& variances) {
  return x.visit([&]<class Real>(Triples<Real> result) {
    for (size_t i = 0; i < result.size(); ++i)
      result.variance[i] = std::max<Real>(result.variance[i], variances[i]);
    return Noisy(std::move(result));
  });
}

// Gives every value the largest ratio of the simulated variance to its own.
void spread_largest_ratio(const Noisy& x, std::vector<double>& simulated) {
  const std::vector<double> own = x.expected().deviation;
  const double ratio = max_over(
      own.size(), [&](size_t i) { return own[i] > 0 ? simulated[i] / square(own[i]) : 0; });
  for (size_t i = 0; i < own.size(); ++i)
    simulated[i] = std::max(simulated[i], ratio * square(own[i]));
}

}  // namespace

// One run at a time, for each holds its own stages.
Simulation::Tiles Simulation::simulate(const Indices& tiles, bool roughly) const {
  const int runs = roughly ? rough_runs : perturbed_runs;
  const int64_t count = std::ssize(tiles);
  std::vector<SharedNoisy> exact(count);
  std::vector<std::vector<double>> variances(count);
  parallel_for(count, [&](int64_t i) {
    exact[i] = propagated_.tile(tiles[i]);
    variances[i].resize(exact[i]->size());
  });
  const auto needed = task_.staging.tiles_behind(tiles);
  Activity simulating("simulating the formula's roundings", runs + 1);
  // The real roundings come last, as a floor under the mean square of the others.
  for (int run = runs; run >= 0; --run) {
    const Evaluation evaluation(task_, run, &needed);
    parallel_for(count, [&](int64_t i) {
      std::ranges::transform(variances[i], squared_changes(*exact[i], *evaluation.tile(tiles[i])),
                             variances[i].begin(), [=](double so_far, double change) {
                               return run == 0 ? std::max(so_far, change) : so_far + change / runs;
                             });
    });
    simulating.count_step();
  }
  Tiles simulated;
  for (int64_t i = 0; i < count; ++i) {
    if (roughly) spread_largest_ratio(*exact[i], variances[i]);
    simulated.emplace(tiles[i], with_at_least(*std::exchange(exact[i], nullptr), variances[i]));
  }
  return simulated;
}

Indices Simulation::tiles_of(const Indices& indices) const {
  std::set<int64_t> tiles;
  for (const int64_t index : indices) tiles.insert(tiling().tile_of(index));
  return {tiles.begin(), tiles.end()};
}

Noisy Simulation::gathered(const Tiles& tiles, const Indices& indices) const {
  std::map<int64_t, Indices> by_tile;  // places in `indices`
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    by_tile[tiling().tile_of(indices[i])].push_back(i);
  Noisy result = Noisy::zeros(task_.context.model.accumulator, indices.size());
  for (const auto& [tile, places] : by_tile) {
    const Indices in_tile = tiling().box(tile).places_in(Box::whole(tiling().whole));
    Indices wanted;
    for (const int64_t place : places)
      wanted.push_back(std::ranges::lower_bound(in_tile, indices[place]) - in_tile.begin());
    result.assign(places, tiles.at(tile).gather(wanted));
  }
  return result;
}

Noisy Simulation::at(const Indices& indices) {
  Indices missing = tiles_of(indices);
  const std::scoped_lock lock(mutex_);
  const bool has_stages = task_.staging.stages().size() > 1;
  if (!has_stages)
    std::erase_if(tiles_,
                  [&](auto& tile) { return !std::ranges::binary_search(missing, tile.first); });
  std::erase_if(missing, [&](int64_t tile) { return tiles_.contains(tile); });
  // Each run computes its stages anew. A failure mostly ends after the first request, for its worst
  // few values. A later one is from a pass over all, which one set of runs then serves.
  if (!missing.empty())
    tiles_.merge(simulate(
        has_stages && !tiles_.empty() ? index_range(0, tiling().count()) : missing, false));
  return gathered(tiles_, indices);
}

Noisy Simulation::roughly_at(const Indices& indices) const {
  return gathered(simulate(tiles_of(indices), true), indices);
}

}  // namespace ulpgate
