#include "scheduler/search/score_ranks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace rung {
namespace {

constexpr std::size_t kLargestElite = 128;
// Of the weighted sum beside the weighted maximum. It breaks ties in favour of what dominates.
constexpr double kShareOfSum = 0.05;

template <typename Key>
std::vector<double> places_by(const std::vector<Key>& keys) {
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return keys[i]; });
  std::vector<double> places(keys.size());
  for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
    while (end < order.size() && keys[order[end]] == keys[order[first]]) ++end;
    for (std::size_t i = first; i < end; ++i) {
      places[order[i]] = static_cast<double>(first + end - 1) / 2;
    }
  }
  return places;
}

}  // namespace

std::vector<double> places_of(std::span<const Score* const> scores,
                              const std::vector<double>& weights) {
  std::vector<double> losses(scores.size()), worst(scores.size()), sum(scores.size());
  for (std::size_t objective = 0; objective < weights.size(); ++objective) {
    for (std::size_t i = 0; i < scores.size(); ++i) losses[i] = scores[i]->losses[objective];
    const std::vector<double> places = places_by(losses);
    for (std::size_t i = 0; i < scores.size(); ++i) {
      worst[i] = std::max(worst[i], weights[objective] * places[i]);
      sum[i] += weights[objective] * places[i];
    }
  }
  std::vector<std::pair<double, double>> keys(scores.size());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    keys[i] = {scores[i]->excess, worst[i] + kShareOfSum * sum[i]};
  }
  return places_by(keys);
}

std::vector<double> draw_weights(std::size_t objectives, Random& random) {
  if (objectives <= 1) return {1};
  std::vector<double> weights(objectives);
  for (double& weight : weights) weight = -std::log1p(-random.uniform());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

bool Elite::Entry::operator<(const Entry& other) const {
  return std::tie(score.excess, score.losses, owner) <
         std::tie(other.score.excess, other.score.losses, other.owner);
}

void Elite::add(std::size_t owner, const Score& score) {
  const bool is_front = score.losses.size() > 1;
  if (is_front) {
    const auto beats_it = [&](const Entry& entry) { return entry.score.dominates(score); };
    if (std::ranges::any_of(entries_, beats_it)) return;
    std::erase_if(entries_, [&](const Entry& entry) { return score.dominates(entry.score); });
  }
  Entry entry{score, owner};
  const auto place = std::upper_bound(entries_.begin(), entries_.end(), entry);
  entries_.insert(place, std::move(entry));
  if (!is_front && entries_.size() > kLargestElite) entries_.pop_back();
}

std::vector<std::size_t> Elite::owners(std::size_t most) const {
  std::vector<std::size_t> owners(std::min(most, entries_.size()));
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const bool spread = i > 0 && entries_[0].score.losses.size() > 1;
    owners[i] = entries_[spread ? i * (entries_.size() - 1) / (owners.size() - 1) : i].owner;
  }
  return owners;
}

}  // namespace rung
