#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/policy/leaderboard.h"
#include "scheduler/policy/policy.h"

namespace rung {

struct AshaOptions {
  std::vector<int> rungs;  // Epochs, rising. With only the last, no trial is ever held back.
  int reduction_factor = 3;
  bool pause = true;  // The promotion form. Otherwise a trial goes on, or stops for good.
};

// min_epochs * reduction_factor^k while that is below max_epochs, and then max_epochs.
std::vector<int> rung_epochs(int min_epochs, int max_epochs, int reduction_factor);

// Reads ASHA's keys from a `scheduler` section. Throws FieldError.
AshaOptions parse_asha(const Field& section, const PolicyBounds& bounds);

class AshaPlan : public PolicyPlan {
 public:
  explicit AshaPlan(AshaOptions options)
      : PolicyPlan(options.rungs), options_(std::move(options)) {}

  std::unique_ptr<Policy> start() const override;
  bool pauses() const override { return options_.pause && options_.rungs.size() > 1; }
  double expected_to_pass(std::size_t milestone, double arrivals) const override;

 protected:
  AshaOptions options_;
};

// Asynchronous successive halving (Li et al., arXiv 1810.05934). With one objective, events
// and promotions cost O(log n).
class Asha : public Policy {
 public:
  explicit Asha(AshaOptions options);

  Decision on_result(const RungResult& result) override;
  Decision instead_of_pause(TrialId trial) const override;
  void on_standing(TrialId trial, Standing standing) override;

  // A promotion, else a new trial, else the finalist.
  Assignment assign(const Vacancy& vacancy) const override;
  std::int64_t assignable(const Vacancy& vacancy, std::int64_t most) const override;
  bool needs_checkpoint(TrialId trial) const override;

  // The waiting trial that now leads at the highest rung, if any.
  std::optional<TrialId> promotion() const;
  // The waiting trial to train on if the sweep would otherwise end with none at the last rung.
  std::optional<TrialId> finalist() const;

 protected:
  // Comes between a result's joining `rungs[index]` and its being judged, and may set quotas.
  virtual void review(std::span<const std::unique_ptr<Leaderboard>> /*rungs*/,
                      std::size_t /*index*/) {}

 private:
  struct Latest {
    std::size_t rung;
    Standing standing;
  };

  // Counts up to `most`.
  std::int64_t promotable_count(std::int64_t most) const;

  AshaOptions options_;
  std::vector<std::unique_ptr<Leaderboard>> rungs_;  // Those that have a result.
  std::unordered_map<TrialId, Latest> latest_;
};

}  // namespace rung
