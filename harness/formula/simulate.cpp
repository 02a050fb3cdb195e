#include "formula/simulate.h"

#include "support/parallel.h"

namespace ulpgate {
namespace {

constexpr int perturbed_runs = 16;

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

}  // namespace

// One run at a time, for each holds its own stages.
void Simulation::simulate(const Indices& tiles) {
  const int64_t count = std::ssize(tiles);
  std::vector<SharedNoisy> exact(count);
  std::vector<std::vector<double>> variances(count);
  parallel_for(count, [&](int64_t i) {
    exact[i] = propagated_.tile(tiles[i]);
    variances[i].resize(exact[i]->size());
  });
  // The real roundings come last, as a floor under the mean square of the others.
  for (int run = perturbed_runs; run >= 0; --run) {
    const Evaluation evaluation(task_, run);
    parallel_for(count, [&](int64_t i) {
      std::ranges::transform(variances[i], squared_changes(*exact[i], *evaluation.tile(tiles[i])),
                             variances[i].begin(), [run](double so_far, double change) {
                               return run == 0 ? std::max(so_far, change)
                                               : so_far + change / perturbed_runs;
                             });
    });
  }
  for (int64_t i = 0; i < count; ++i)
    tiles_.emplace(tiles[i], with_at_least(*std::exchange(exact[i], nullptr), variances[i]));
}

Noisy Simulation::at(const Indices& indices) {
  const Tiling& tiling = task_.staging.stages().back().tiling;
  std::map<int64_t, Indices> by_tile;  // places in `indices`
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    by_tile[tiling.tile_of(indices[i])].push_back(i);
  const std::scoped_lock lock(mutex_);
  // Stages are computed whole in each run, so then one set of runs serves every tile.
  const bool has_stages = task_.staging.stages().size() > 1;
  if (!has_stages) std::erase_if(tiles_, [&](auto& tile) { return !by_tile.contains(tile.first); });
  Indices missing;
  for (const auto& entry : by_tile) {
    if (!tiles_.contains(entry.first)) missing.push_back(entry.first);
  }
  if (!missing.empty()) simulate(has_stages ? index_range(0, tiling.count()) : missing);
  Noisy result = Noisy::zeros(task_.context.model.accumulator, indices.size());
  for (const auto& [tile, places] : by_tile) {
    const Indices in_tile = tiling.box(tile).places_in(Box::whole(tiling.whole));
    Indices wanted;
    for (const int64_t place : places)
      wanted.push_back(std::ranges::lower_bound(in_tile, indices[place]) - in_tile.begin());
    result.assign(places, tiles_.at(tile).gather(wanted));
  }
  return result;
}

}  // namespace ulpgate
