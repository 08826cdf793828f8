// Population-based training (Jaderberg et al., arXiv 1711.09846), generation by generation: once
// the whole population has reached a milestone, children of the best take the places of the worst.

#include <algorithm>
#include <map>
#include <set>

#include "base/field.h"
#include "base/lists.h"
#include "scheduler/policy/leaderboard.h"
#include "scheduler/policy/policy.h"

namespace rung {
namespace {

constexpr std::int64_t kLargestPopulation = 10'000;

// Which trials make way for children in each generation.
struct Replacement {
  std::size_t count = 1;
  bool of_ties = false;  // Even one that ties with the best.
};

class Population : public Policy {
 public:
  Population(std::size_t size, Replacement replaced, int max_epochs)
      : size_(size), replaced_(replaced), max_epochs_(max_epochs) {}

  void on_birth(TrialId trial, int epoch) override {
    members_[trial] = {epoch};
    ++generations_[epoch].births;
  }

  Decision on_result(const RungResult& result) override {
    members_[result.trial].epoch = result.epoch;
    if (result.epoch == max_epochs_) return Decision::kComplete;
    Generation& generation = generations_[result.epoch];
    if (!generation.results) generation.results = Leaderboard::make(result.score.losses.size(), 1);
    generation.results->add(result.trial, result.score);
    generation.trials.push_back(result.trial);
    return Decision::kPause;
  }

  void on_standing(TrialId trial, Standing standing) override {
    members_[trial].standing = standing;
    if (standing == Standing::kNotWaiting) {
      training_.insert(trial);
    } else {
      training_.erase(trial);
    }
  }

  Assignment assign(const Vacancy& vacancy) const override {
    if (vacancy.unstarted > 0) return Policy::assign(vacancy);
    const std::vector<Assignment> steps = next_steps();
    return steps.empty() ? Assignment() : steps.front();
  }

  std::int64_t assignable(const Vacancy& vacancy, std::int64_t most) const override {
    return std::min(most, vacancy.unstarted > 0 ? vacancy.unstarted : std::ssize(next_steps()));
  }

  bool needs_checkpoint(TrialId trial) const override {
    const auto member = members_.find(trial);
    return member != members_.end() && member->second.standing == Standing::kWaiting;
  }

 private:
  struct Member {
    int epoch = 0;  // Of its latest result, or of its birth.
    Standing standing = Standing::kNotWaiting;
  };

  struct Generation {
    std::unique_ptr<Leaderboard> results;
    std::vector<TrialId> trials;
    std::size_t births = 0;
  };

  bool waits_at(TrialId trial, int epoch) const {
    const Member& member = members_.at(trial);
    return member.standing == Standing::kWaiting && member.epoch == epoch;
  }

  // Some may have reached the latest milestone while others have yet to leave the one before.
  std::vector<Assignment> next_steps() const {
    const auto latest_two =
        std::prev(generations_.end(), std::min<std::ptrdiff_t>(2, std::ssize(generations_)));
    for (auto next = latest_two; next != generations_.end(); ++next) {
      const auto is_behind = [&](TrialId trial) { return members_.at(trial).epoch < next->first; };
      if (std::ranges::any_of(training_, is_behind)) break;
      if (auto steps = steps_from(next->second, next->first); !steps.empty()) return steps;
    }
    return {};
  }

  // Children come first, while the checkpoints that they need are their parents' latest. They also
  // make up for the trials that failed or diverged.
  std::vector<Assignment> steps_from(const Generation& generation, int epoch) const {
    if (!generation.results) return {};  // All that reached it have been excluded.
    std::vector<TrialId> survivors = generation.results->best(size_);
    while (survivors.size() > size_ - replaced_.count &&
           (replaced_.of_ties || !generation.results->is_best(survivors.back())))
      survivors.pop_back();
    const std::set<TrialId> surviving(survivors.begin(), survivors.end());
    std::vector<TrialId> waiting, losers;
    for (const TrialId trial : survivors) {
      if (waits_at(trial, epoch)) waiting.push_back(trial);
    }
    for (const TrialId trial : generation.trials) {
      if (waits_at(trial, epoch) && !surviving.contains(trial)) losers.push_back(trial);
    }
    std::vector<Assignment> steps;
    const std::size_t parents = std::min(replaced_.count, waiting.size());
    for (auto child = generation.births; parents > 0 && child + survivors.size() < size_; ++child) {
      Assignment birth{.kind = Assignment::Kind::kCreate, .parent = waiting[child % parents]};
      if (steps.size() < losers.size()) birth.replaced = losers[steps.size()];
      steps.push_back(birth);
    }
    for (const TrialId trial : waiting) steps.push_back({Assignment::Kind::kResume, trial});
    return steps;
  }

  std::size_t size_;
  Replacement replaced_;
  int max_epochs_;
  std::map<TrialId, Member> members_;
  std::set<TrialId> training_;
  std::map<int, Generation> generations_;  // By the epoch at which they are judged.
};

class PopulationPlan : public PolicyPlan {
 public:
  PopulationPlan(std::vector<int> milestones, Breeding breeding, Replacement replaced)
      : PolicyPlan(std::move(milestones)), breeding_(std::move(breeding)), replaced_(replaced) {
    breeding_.children =
        static_cast<std::int64_t>(replaced.count * (this->milestones().size() - 1));
  }

  std::unique_ptr<Policy> start() const override {
    return std::make_unique<Population>(breeding_.population, replaced_, milestones().back());
  }
  bool pauses() const override { return true; }
  const Breeding* breeding() const override { return &breeding_; }
  std::string_view milestone_name() const override { return "round"; }
  double expected_to_pass(std::size_t /*milestone*/, double arrivals) const override {
    return arrivals;
  }

 private:
  Breeding breeding_;
  Replacement replaced_;
};

Breeding parse_breeding(const Field& section, const PolicyBounds& bounds) {
  Breeding breeding{
      .population = std::clamp<std::int64_t>(bounds.trials.value_or(8), 2, kLargestPopulation),
      .mutation = {.resample = 0.25, .factors = {0.8, 1.2}}};
  Mutation& mutation = breeding.mutation;
  if (const auto size = section.find("population")) {
    breeding.population = size->integer(2, kLargestPopulation);
  }
  if (const auto chance = section.find("resample")) mutation.resample = chance->number(0, 1);
  if (const auto list = section.find("factors")) {
    mutation.factors =
        transformed(list->elements(), [](const Field& factor) { return factor.number(1e-6, 1e6); });
    if (mutation.factors.empty()) list->expected("a list of factors, such as [0.8, 1.2]");
  }
  const auto names = section.find("mutate");
  if (!names) {
    section.fail(
        "say which values a child may change: add `mutate: [lr]`, and leave out any that shape the "
        "model.");
  }
  mutation.names = transformed(names->one_or_more(), &Field::text);
  if (mutation.names.empty()) names->expected("a list of one name or more, such as [lr]");
  return breeding;
}

}  // namespace

std::shared_ptr<const PolicyPlan> plan_pbt(const Field& section, const PolicyBounds& bounds) {
  allow_policy_keys(section, {"population", "every", "mutate", "fraction", "replace_ties",
                              "resample", "factors"});
  if (!bounds.can_pause) {
    section.at("type").fail(
        "pbt starts trials from others' checkpoints, and the script has no `resume` words; add "
        "them.");
  }
  const auto fraction = section.find("fraction");
  const int every = section.integer_or("every", 1, 1, kMostEpochs);
  const int first =
      section.find("min_epochs") ? parse_min_epochs(section, bounds.max_epochs) : every;
  auto milestones = evenly_spaced_milestones(section, first, every, bounds.max_epochs, "round");
  Breeding breeding = parse_breeding(section, bounds);
  const double share = fraction ? fraction->number(0, 0.5) : 0.25;
  const auto count = static_cast<std::size_t>(share * static_cast<double>(breeding.population));
  const auto ties = section.find("replace_ties");
  const Replacement replaced{std::max<std::size_t>(count, 1), ties && ties->boolean()};
  return std::make_shared<PopulationPlan>(std::move(milestones), std::move(breeding), replaced);
}

}  // namespace rung
