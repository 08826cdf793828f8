// Non-dominated sorting with crowding distances (Deb et al., NSGA-II, 2002), kept up as results
// come.

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>

#include "scheduler/policy/leaderboard.h"

namespace rung {
namespace {

class ParetoLeaderboard : public Leaderboard {
 public:
  explicit ParetoLeaderboard(int reduction_factor) : reduction_factor_(reduction_factor) {}

  void add(TrialId trial, const Score& score) override {
    indices_.emplace(trial, entries_.size());
    entries_.push_back({trial, score});
    if (!score.is_finite()) return;
    // Whatever a front's member dominates, a member of each front before it dominates too.
    auto front = std::ranges::partition_point(fronts_, [&](const Front& other) {
      return is_dominated(entries_.size() - 1, other.members);
    });
    for (Indices arrivals = {entries_.size() - 1}; !arrivals.empty(); ++front) {
      if (front == fronts_.end()) front = fronts_.emplace(front);
      Indices displaced;
      std::erase_if(front->members, [&](std::size_t member) {
        if (!is_dominated(member, arrivals)) return false;
        displaced.push_back(member);
        return true;
      });
      front->members.insert(front->members.end(), arrivals.begin(), arrivals.end());
      front->is_sorted = false;
      arrivals = std::move(displaced);
    }
  }

  void set_quota(std::size_t leaders) override { quota_ = leaders; }

  void set_waiting(TrialId trial, bool waiting) override {
    entries_[indices_.at(trial)].is_waiting = waiting;
  }

  bool leads(TrialId trial) const override { return is_among(quota(), trial); }
  bool is_best(TrialId trial) const override { return is_among(1, trial); }

  std::vector<TrialId> waiting_leaders(std::size_t most) const override {
    return first_among(quota(), most, [](const Entry& entry) { return entry.is_waiting; });
  }

  std::vector<TrialId> best(std::size_t most) const override {
    return first_among(most, most, [](const Entry&) { return true; });
  }

  std::size_t size() const override { return entries_.size(); }

 private:
  using Indices = std::vector<std::size_t>;

  struct Entry {
    TrialId trial;
    Score score;
    bool is_waiting = false;
  };

  struct Front {
    Indices members;
    bool is_sorted = false;
  };

  std::size_t quota() const { return quota_.value_or(size() / reduction_factor_); }

  bool is_dominated(std::size_t index, const Indices& by) const {
    return std::ranges::any_of(by, [&](std::size_t other) {
      return entries_[other].score.dominates(entries_[index].score);
    });
  }

  bool is_among(std::size_t places, TrialId trial) const {
    return !first_among(places, 1, [&](const Entry& each) { return each.trial == trial; }).empty();
  }

  // Of the best `places` and those that tie with them, the first `most` that are wanted.
  template <typename Predicate>
  std::vector<TrialId> first_among(std::size_t places, std::size_t most, Predicate wanted) const {
    std::vector<TrialId> trials;
    for (Front& front : fronts_) {
      if (places == 0 || trials.size() == most) break;
      if (!std::exchange(front.is_sorted, true)) sort_by_room(front.members);
      const auto placed = std::span(front.members).first(std::min(places, front.members.size()));
      places -= placed.size();
      for (std::size_t i = 0; i < front.members.size() && trials.size() < most; ++i) {
        const Entry& entry = entries_[front.members[i]];
        const auto ties = [&](std::size_t other) {
          return entries_[other].score.losses == entry.score.losses;
        };
        if (wanted(entry) && (i < placed.size() || std::ranges::any_of(placed, ties)))
          trials.push_back(entry.trial);
      }
    }
    return trials;
  }

  // The ends come first, that of the sweep's own metric before the others.
  void sort_by_room(Indices& members) const {
    std::unordered_map<std::size_t, double> room;
    for (std::size_t axis = 0; axis < entries_[members[0]].score.losses.size(); ++axis) {
      const auto loss = [&](std::size_t index) { return entries_[index].score.losses[axis]; };
      std::ranges::sort(members, {}, [&](std::size_t i) { return std::pair(loss(i), i); });
      const double span = loss(members.back()) - loss(members.front());
      room[members.front()] = HUGE_VAL;
      for (std::size_t i = 1; i < members.size() && span > 0; ++i) {
        const std::size_t next = members[std::min(i + 1, members.size() - 1)];
        room[members[i]] += (loss(next) - loss(members[i - 1])) / span;
      }
    }
    std::ranges::sort(members, {}, [&](std::size_t i) {
      return std::tuple(-room[i], entries_[i].score.loss(), i);
    });
  }

  int reduction_factor_;
  std::optional<std::size_t> quota_;
  std::vector<Entry> entries_;  // In the order added.
  std::unordered_map<TrialId, std::size_t> indices_;
  mutable std::vector<Front> fronts_;  // Each is sorted only once somebody looks at it.
};

}  // namespace

std::unique_ptr<Leaderboard> make_pareto_leaderboard(int reduction_factor) {
  return std::make_unique<ParetoLeaderboard>(reduction_factor);
}

}  // namespace rung
