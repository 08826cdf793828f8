#pragma once

#include "storage/checkpoints/criteria.h"
#include "storage/checkpoints/score.h"

namespace rung {

// The one place that says which of two results is better. Pure.
//
// It turns metrics into losses, of which less is better; policies, searchers and the catalog's
// indexes order by those. A result that is not finite, or breaks a constraint, is never best, and
// of equals the earlier stays.
class Ranker {
 public:
  // By one metric and nothing else.
  explicit Ranker(SweepObjective objective) : objectives_{std::move(objective)} {}
  // As the sweep ranks.
  explicit Ranker(const Criteria& criteria) : Ranker(criteria, criteria.objectives.front()) {}
  // The same, but by another metric. For a tracked one, the best epoch counts and not the last.
  Ranker(const Criteria& criteria, const SweepObjective& objective);

  const SweepObjective& objective() const { return objectives_.front(); }
  const std::string& metric() const { return objective().metric; }
  bool is_by_last() const { return by_last_; }

  // Of the first metric alone. Nothing if it is absent or not finite.
  std::optional<double> loss(const Metrics& metrics) const;
  std::optional<double> loss(double value) const;
  // The metric's value, for a loss.
  double value(double loss) const { return objective().mode == Mode::kMin ? loss : -loss; }
  bool reaches(double loss, double target_value) const { return loss <= this->loss(target_value); }

  Score score(const Metrics& metrics) const;
  // The score of an epoch that could be a trial's result; otherwise nothing.
  std::optional<Score> valid_score(const Metrics& metrics) const;

  // Whether a later loss takes the lead from an earlier one.
  static bool displaces(std::optional<double> later, std::optional<double> earlier) {
    return later && (!earlier || *later < *earlier);
  }

  // Of one trial's records that have `metrics`, given in the order of their epochs, the one that is
  // its result; or null.
  template <typename Records>
  const typename Records::value_type* best_of(const Records& records) const {
    const typename Records::value_type* best = nullptr;
    std::optional<Score> least;
    for (const auto& record : records) {
      std::optional<Score> own = valid_score(record.metrics);
      if (!by_last_ && (!own || (least && !own->precedes(*least)))) continue;
      best = own ? &record : nullptr;
      least = std::move(own);
    }
    return best;
  }

 private:
  std::vector<SweepObjective> objectives_;
  std::vector<Constraint> constraints_;
  bool by_last_ = false;
};

}  // namespace rung
