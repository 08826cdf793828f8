#pragma once

#include <map>
#include <optional>
#include <string>

namespace rung {

using Metrics = std::map<std::string, double>;

enum class Mode { kMin, kMax };

// A metric, and which way is better.
struct SweepObjective {
  std::string metric;
  Mode mode = Mode::kMin;

  bool operator==(const SweepObjective&) const = default;
};

// The one place that says which of two results is better. Pure.
//
// It turns a result into a loss, of which less is better; policies, searchers and the catalog's
// indexes order by that. A result without a loss is never best, and of equals the earlier stays.
class Ranker {
 public:
  explicit Ranker(SweepObjective objective) : objective_(std::move(objective)) {}

  const std::string& metric() const { return objective_.metric; }

  // Nothing if the metric is absent or not finite.
  std::optional<double> loss(const Metrics& metrics) const;
  std::optional<double> loss(double value) const;
  // The metric's value, for a loss.
  double value(double loss) const { return objective_.mode == Mode::kMin ? loss : -loss; }

  // Whether a later result takes the lead from an earlier one.
  static bool displaces(std::optional<double> later, std::optional<double> earlier) {
    return later && (!earlier || *later < *earlier);
  }
  bool reaches(double loss, double target_value) const { return loss <= this->loss(target_value); }

  // The best of some records that have `metrics`, given in the order of their epochs; or null.
  template <typename Records>
  const typename Records::value_type* best_of(const Records& records) const {
    const typename Records::value_type* best = nullptr;
    std::optional<double> least;
    for (const auto& record : records) {
      const std::optional<double> own = loss(record.metrics);
      if (!displaces(own, least)) continue;
      best = &record;
      least = own;
    }
    return best;
  }

 private:
  SweepObjective objective_;
};

}  // namespace rung
