#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <optional>
#include "scheduler/search/mutation.h"
#include "storage/catalog/records.h"

// A policy decides how far each trial trains. To add one, see docs/architecture.md.

namespace rung {

class Field;

// One sweep's decisions. Pure: replaying the births, the results in order, and then each trial's
// standing restores it. What it decided is in the catalog and is never asked again, so it may use
// chance.
class Policy {
 public:
  enum class Decision {
    kContinue,
    kPause,    // Until `assign` names the trial.
    kRestart,  // Go on to the next milestone, but from the checkpoint, in a new attempt.
    kStop,
    kComplete,
  };

  enum class Standing {
    kWaiting,     // Paused at the milestone of its latest result.
    kNotWaiting,  // Training, or due to train.
    kEnded,       // Stopped or completed.
    kOut,         // Failed, or taken out of the race by the user.
  };

  // What the rest of the sweep is doing as a slot comes free.
  struct Vacancy {
    std::int64_t unstarted = 0;  // Trials that may yet be created.
    bool others_train = false;
  };

  struct Assignment {
    enum class Kind { kWait, kCreate, kResume };
    Kind kind = Kind::kWait;
    TrialId trial = -1;  // The waiting trial to resume.
    // A new trial may go on from a parent's latest milestone, and take a waiting trial's place.
    std::optional<TrialId> parent;
    std::optional<TrialId> replaced;

    bool operator==(const Assignment&) const = default;
  };

  virtual ~Policy() = default;

  // A trial has reached a milestone for the first time. The score may not be finite.
  virtual Decision on_result(const RungResult& result) = 0;
  // For a trial that `on_result` has just paused, but that has no checkpoint.
  virtual Decision instead_of_pause(TrialId /*trial*/) const { return Decision::kPause; }
  // A trial has been created from a parent's checkpoint of `epoch`.
  virtual void on_birth(TrialId /*trial*/, int /*epoch*/) {}
  virtual void on_standing(TrialId /*trial*/, Standing /*standing*/) {}

  // The rest suit a policy that never pauses a trial.

  virtual Assignment assign(const Vacancy& vacancy) const {
    return {vacancy.unstarted > 0 ? Assignment::Kind::kCreate : Assignment::Kind::kWait};
  }
  // How many slots `assign` could fill right now, counting up to `most`.
  virtual std::int64_t assignable(const Vacancy& vacancy, std::int64_t most) const {
    return std::min(most, vacancy.unstarted);
  }
  // Whether a trial that is not training must keep its checkpoint.
  virtual bool needs_checkpoint(TrialId /*trial*/) const { return false; }
};

// How a policy that makes trials from others wants their configurations changed.
struct Breeding {
  std::int64_t population = 0;  // The trials that the searcher chooses.
  std::int64_t children = 0;    // Those bred in all, if none fails.
  Mutation mutation;
};

// A policy's settings, and what can be told from them without running it. Immutable.
class PolicyPlan {
 public:
  virtual ~PolicyPlan() = default;

  virtual std::unique_ptr<Policy> start() const = 0;

  // The epochs at which trials are judged, rising. The last is the most that a trial trains.
  const std::vector<int>& milestones() const { return milestones_; }
  // The first above `epoch`, which must be below the last.
  int milestone_after(int epoch) const;
  // Few enough to show to a person, with the first and the last among them.
  std::vector<int> milestones_to_show() const;

  virtual bool pauses() const { return false; }
  // Null unless it creates trials from parents.
  virtual const Breeding* breeding() const { return nullptr; }

  // What users call a milestone, in the singular.
  virtual std::string_view milestone_name() const { return "rung"; }
  // For forecasts: of so many trials that reach a milestone, about how many go on to the next.
  virtual double expected_to_pass(std::size_t milestone, double arrivals) const = 0;

 protected:
  explicit PolicyPlan(std::vector<int> milestones) : milestones_(std::move(milestones)) {}

 private:
  std::vector<int> milestones_;
};

inline constexpr int kMostEpochs = 100'000'000;

// What a policy must stay within.
struct PolicyBounds {
  int max_epochs = 9;
  bool can_pause = true;
  std::size_t objectives = 1;
  std::optional<std::int64_t> trials;  // If the sweep file gives them.
  bool by_last = false;                // A trial's result is its last epoch, not its best.
};

// Reads a sweep file's `scheduler` section, whose max_epochs replaces that of `bounds`. Throws
// FieldError.
std::shared_ptr<const PolicyPlan> parse_policy(const Field& section, PolicyBounds bounds = {});

// For policies: refuses any key but these and those that every policy has.
void allow_policy_keys(const Field& section, std::vector<std::string_view> keys);
// For policies: the first milestone.
int parse_min_epochs(const Field& section, int max_epochs);

// For policies: `first`, each `every` epochs after it, and `max_epochs`. Throws FieldError at
// `section` if those are too many; `name` is what users call one.
std::vector<int> evenly_spaced_milestones(const Field& section, int first, int every,
                                          int max_epochs, std::string_view name);

}  // namespace rung
