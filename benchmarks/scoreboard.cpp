// ulpgate-scoreboard [PROBLEMS_PER_OP [FIRST_SEED [plain|quantised|fused|formulas|gpus]]]:
// ulpgate's judge and common checks, on the same outputs of correct and faulty kernels. It prints
// Markdown, and exits with 1 if ulpgate raised a false alarm, caught too few faults or gave bad
// advice.
#include <fmt/format.h>

#include <future>
#include <set>

#include "boards.h"
#include "support/parallel.h"

namespace ulpgate {
namespace {

// Returns whether ulpgate did well enough.
bool play(const Board& board, int64_t per_op, int64_t first_seed) {
  TargetRequest request;
  request.backends = board.backends;
  request.variants.isas = board.isas;
  request.variants.gpus = board.gpus;
  const Targets targets = find_targets(request);
  std::vector<std::future<Score>> shares(core_count());
  for (int64_t share = 0; share < std::ssize(shares); ++share) {
    shares[share] = std::async(std::launch::async, [&, share] {
      Referee referee(targets);
      for (int64_t seed = first_seed + share; seed < first_seed + per_op;
           seed += std::ssize(shares)) {
        for (Contest& contest : board.draw(seed, targets)) referee.play(std::move(contest));
      }
      return referee.score;
    });
  }
  Score total;
  for (std::future<Score>& share : shares) total.merge(share.get());
  fmt::print("## Problems: {}\n\n", board.name);
  print(total, board.listed_faults);
  fmt::print("\n");
  return total.is_good_enough(board.advice);
}

int play_all(int64_t per_op, int64_t first_seed, const std::string& only) {
  std::set<bool> outcomes;
  for (const Board& board :
       {plain_board(), quantised_board(), fused_board(), formulas_board(), gpu_board()}) {
    if (only.empty() || only == board.name) outcomes.insert(play(board, per_op, first_seed));
  }
  return outcomes == std::set{true} ? 0 : 1;
}

}  // namespace
}  // namespace ulpgate

int main(int argc, char** argv) {
  return ulpgate::play_all(argc > 1 ? std::stoll(argv[1]) : 100, argc > 2 ? std::stoll(argv[2]) : 1,
                           argc > 3 ? argv[3] : "");
}
