#include "scheduler/search/history.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <set>

#include "base/lists.h"

namespace rung {
namespace {

// How far back to look among the newest trials. More than this many rarely run at once.
constexpr std::size_t kMostScanned = 4096;

}  // namespace

void History::add_result(std::size_t trial, int epoch, const Score& score) {
  if (!score.is_finite()) return spoil(trial);
  objectives_ = score.losses.size();
  const auto stage = static_cast<Stage>(std::bit_width(static_cast<unsigned>(epoch)));
  Trial::Result& latest = trials_.at(trial).results[stage];
  if (epoch >= latest.epoch) latest = {epoch, score};
  elites_[stage].add(trial, score);
}

std::vector<const History::Trial*> History::sample(std::size_t end, std::size_t most) const {
  std::set<std::size_t> chosen;
  const auto offer = [&](std::size_t index, std::size_t room) {
    const Trial& trial = trials_[index];
    if (chosen.size() < room && index < end && !trial.row.empty() && !trial.is_pending()) {
      chosen.insert(index);
    }
  };
  const std::size_t third = most / 3;
  for (const auto& [stage, elite] : std::views::reverse(elites_)) {
    for (const std::size_t owner : elite.owners(third)) offer(owner, third);
  }
  for (std::size_t back = 1; back <= std::min(end, kMostScanned); ++back) {
    offer(end - back, end <= most ? most : 2 * third);
  }
  // Each pass halves the stride, so those taken are evenly spread wherever the room runs out.
  for (std::size_t stride = std::bit_ceil(end / third + 1), pass = 0; stride > 0 && pass < 4;
       stride /= 2, ++pass) {
    for (std::size_t index = 0; index < end; index += stride) offer(index, most);
  }
  return transformed(chosen, [this](std::size_t index) { return &trials_[index]; });
}

std::vector<Row> History::pending(std::size_t most) const {
  std::vector<Row> rows;
  for (const Trial& trial : trials_ | std::views::reverse | std::views::take(kMostScanned)) {
    if (rows.size() == most) break;
    if (trial.is_pending() && !trial.row.empty()) rows.push_back(trial.row);
  }
  return rows;
}

}  // namespace rung
