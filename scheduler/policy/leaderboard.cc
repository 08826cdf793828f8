#include "scheduler/policy/leaderboard.h"

#include <cmath>
#include <set>
#include <unordered_map>

namespace rung {
namespace {

class LossLeaderboard : public Leaderboard {
 public:
  explicit LossLeaderboard(int reduction_factor) : reduction_factor_(reduction_factor) {}

  void add(TrialId trial, const Score& score) override {
    const Entry entry = score.is_finite() ? Entry{score.excess, score.loss(), size(), trial}
                                          : Entry{HUGE_VAL, HUGE_VAL, size(), trial};
    entries_.emplace(trial, entry);
    leaders_.insert(entry);
    others_.insert(leaders_.extract(std::prev(leaders_.end())));
    fill_quota();
  }

  void set_quota(std::size_t leaders) override {
    quota_ = leaders;
    fill_quota();
  }

  void set_waiting(TrialId trial, bool waiting) override {
    if (waiting) {
      waiting_.insert(entries_.at(trial));
    } else {
      waiting_.erase(entries_.at(trial));
    }
  }

  bool leads(TrialId trial) const override { return is_leader(entries_.at(trial)); }

  bool is_best(TrialId trial) const override {
    return entries_.at(trial).matches(*(leaders_.empty() ? others_ : leaders_).begin());
  }

  std::vector<TrialId> waiting_leaders(std::size_t most) const override {
    std::vector<TrialId> trials;
    for (const Entry& entry : waiting_) {
      if (trials.size() == most || !is_leader(entry)) break;
      trials.push_back(entry.trial);
    }
    return trials;
  }

  std::vector<TrialId> best(std::size_t most) const override {
    std::vector<TrialId> trials;
    for (const auto* entries : {&leaders_, &others_}) {
      for (const Entry& entry : *entries) {
        if (trials.size() == most || !std::isfinite(entry.loss)) return trials;
        trials.push_back(entry.trial);
      }
    }
    return trials;
  }

  std::size_t size() const override { return entries_.size(); }

 private:
  struct Entry {
    double excess;  // Both are infinite for any score that is not finite.
    double loss;
    std::size_t order;
    TrialId trial;

    auto operator<=>(const Entry&) const = default;
    // Whether it is finite, and at least as good.
    bool matches(const Entry& other) const {
      return std::isfinite(loss) && std::pair(excess, loss) <= std::pair(other.excess, other.loss);
    }
  };

  void fill_quota() {
    const std::size_t quota = std::min(size(), quota_.value_or(size() / reduction_factor_));
    while (leaders_.size() < quota) leaders_.insert(others_.extract(others_.begin()));
    while (leaders_.size() > quota) others_.insert(leaders_.extract(std::prev(leaders_.end())));
  }

  bool is_leader(const Entry& entry) const {
    return !leaders_.empty() && entry.matches(*leaders_.rbegin());
  }

  int reduction_factor_;
  std::optional<std::size_t> quota_;
  std::unordered_map<TrialId, Entry> entries_;
  std::set<Entry> leaders_;
  std::set<Entry> others_;
  std::set<Entry> waiting_;
};

}  // namespace

std::unique_ptr<Leaderboard> Leaderboard::make(std::size_t objectives, int reduction_factor) {
  if (objectives > 1) return make_pareto_leaderboard(reduction_factor);
  return std::make_unique<LossLeaderboard>(reduction_factor);
}

}  // namespace rung
