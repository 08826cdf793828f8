#pragma once

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "scheduler/policy/policy.h"

namespace rung {

struct AshaOptions {
  std::vector<int> rungs;  // Epochs, rising. With only the last, no trial is ever held back.
  int reduction_factor = 3;
  bool pause = true;  // The promotion form. Otherwise a trial goes on, or stops for good.
};

// min_epochs * reduction_factor^k while that is below max_epochs, and then max_epochs.
std::vector<int> rung_epochs(int min_epochs, int max_epochs, int reduction_factor);

// Asynchronous successive halving (Li et al., arXiv 1810.05934). Events and promotions cost
// O(log n).
class Asha : public Policy {
 public:
  explicit Asha(AshaOptions options);

  Decision on_result(const RungResult& result) override;
  void on_standing(TrialId trial, Standing standing) override;

  // A promotion, else a new trial, else the finalist.
  Assignment assign(const Vacancy& vacancy) const override;
  std::int64_t assignable(const Vacancy& vacancy, std::int64_t most) const override;
  bool needs_checkpoint(TrialId trial) const override;

  // The waiting trial that now leads at the highest rung, if any.
  std::optional<TrialId> promotion() const;
  // The waiting trial to train on if the sweep would otherwise end with none at the last rung.
  std::optional<TrialId> finalist() const;

 private:
  struct Entry {
    double loss;         // Infinite for any value that is not finite.
    std::int64_t order;  // Ties go to the earlier result.
    TrialId trial;

    auto operator<=>(const Entry&) const = default;
  };

  struct Rung {
    std::set<Entry> leaders;  // The best floor(n / reduction_factor).
    std::set<Entry> others;
    std::set<Entry> waiting;

    void add(const Entry& entry, int reduction_factor);
    bool leads(const Entry& entry) const;
  };

  struct Latest {
    std::size_t rung;
    Entry entry;
    Standing standing;
  };

  // Counts up to `most`.
  std::int64_t promotable_count(std::int64_t most) const;

  AshaOptions options_;
  std::vector<Rung> rungs_;
  std::unordered_map<TrialId, Latest> latest_;
  std::int64_t results_ = 0;
};

}  // namespace rung
