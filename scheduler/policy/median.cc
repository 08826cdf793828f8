// The median stopping rule (Golovin et al., "Google Vizier", KDD 2017): a trial stops if its best
// result so far is worse than the median of the other trials' running means at the same epoch.

#include <cmath>
#include <map>
#include <numeric>
#include <queue>
#include <unordered_map>

#include "base/field.h"
#include "scheduler/policy/policy.h"

namespace rung {
namespace {

class RunningMedian {
 public:
  std::size_t count() const { return lower_.size() + upper_.size(); }
  double value() const {
    return lower_.size() > upper_.size() ? lower_.top() : std::midpoint(lower_.top(), upper_.top());
  }

  void add(double number) {
    lower_.push(number);
    upper_.push(lower_.top());
    lower_.pop();
    if (upper_.size() <= lower_.size()) return;
    lower_.push(upper_.top());
    upper_.pop();
  }

 private:
  std::priority_queue<double> lower_;
  std::priority_queue<double, std::vector<double>, std::greater<>> upper_;
};

class MedianRule : public Policy {
 public:
  MedianRule(int max_epochs, std::size_t min_trials)
      : max_epochs_(max_epochs), min_trials_(min_trials) {}

  Decision on_result(const RungResult& result) override {
    if (result.epoch == max_epochs_) return Decision::kComplete;
    History& own = trials_[result.trial];
    if (result.score.is_finite()) {
      own.best = std::min(own.best, result.score.loss());
      // So that the mean of a flat curve is its very value, and a tie stays one.
      own.mean += (result.score.loss() - own.mean) / ++own.count;
    }
    RunningMedian& others = means_[result.epoch];
    const bool behind = others.count() >= min_trials_ && own.best > others.value();
    // A trial that has only diverged would make the median lax, and one that breaks a constraint
    // would set a standard that others may not meet.
    if (own.count > 0 && result.score.is_feasible()) others.add(own.mean);
    return behind ? Decision::kStop : Decision::kContinue;
  }

 private:
  struct History {
    double best = HUGE_VAL;
    double mean = 0;
    int count = 0;
  };

  int max_epochs_;
  std::size_t min_trials_;
  std::unordered_map<TrialId, History> trials_;
  std::map<int, RunningMedian> means_;  // By epoch.
};

class MedianPlan : public PolicyPlan {
 public:
  MedianPlan(std::vector<int> checks, int min_trials)
      : PolicyPlan(std::move(checks)), min_trials_(min_trials) {}

  std::unique_ptr<Policy> start() const override {
    return std::make_unique<MedianRule>(milestones().back(), min_trials_);
  }
  std::string_view milestone_name() const override { return "check"; }

  // The first check halves the field. Later ones hold a best against a mean, and stop ever fewer.
  double expected_to_pass(std::size_t milestone, double arrivals) const override {
    const double judged = std::max(0.0, arrivals - min_trials_);
    return arrivals - judged / (2 * std::pow(static_cast<double>(milestone + 1), 2));
  }

 private:
  int min_trials_;
};

}  // namespace

std::shared_ptr<const PolicyPlan> plan_median(const Field& section, const PolicyBounds& bounds) {
  const int max_epochs = bounds.max_epochs;
  allow_policy_keys(section, {"every", "min_trials"});
  if (bounds.objectives > 1) {
    section.at("type").fail("a median needs one metric, not several `objectives`; use type: asha.");
  }
  const int first = parse_min_epochs(section, max_epochs);
  const int every = section.integer_or("every", 1, 1, kMostEpochs);
  std::vector<int> checks = evenly_spaced_milestones(section, first, every, max_epochs, "check");
  return std::make_shared<MedianPlan>(std::move(checks),
                                      section.integer_or("min_trials", 3, 1, kMostEpochs));
}

}  // namespace rung
