// Drives the real controller and catalog through seeded schedules in which messages are lost, late
// and repeated, trainers ask for values and crash, the user steers, and the scheduler restarts at
// any event.
//
// RUNG_SCHEDULES sets how many to run, and RUNG_FIRST_SEED the first.

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <variant>

#include "base/lists.h"
#include "base/random.h"
#include "storage/catalog/contenders.h"
#include "tests/scheduler/control/memory_sweep.h"

namespace rung {
namespace {

class Schedule {
 public:
  explicit Schedule(std::uint64_t seed)
      : seed_(seed),
        random_(seed),
        slots_(1 + random_.below(4)),
        yaml_(draw_sweep()),
        sweep_(yaml_, precedents()) {}

  const std::string& yaml() const { return yaml_; }

  void run() {
    for (int event = 0; !sweep_.controller->is_over(); ++event) {
      ASSERT_LT(event, 100'000) << "the sweep makes no progress";
      step();
      if (testing::Test::HasFailure()) return;
    }
    while (!network_.empty()) deliver();
    sweep_.controller->conclude(0);
    commit();
    check_end();
  }

 private:
  struct Answer {
    CheckpointId to;
    Verdict verdict;
  };
  using Message = std::variant<Report, AttemptEnd, Launch, Answer>;

  struct Trainer {
    int epoch = 0;
    std::optional<Message> unanswered;  // Sent again and again.
  };

  std::string draw_sweep() {
    const auto maybe = [&](const std::string& text) { return random_.below(4) == 0 ? text : ""; };
    std::string yaml =
        fmt::format("trials: {}\nspace: {{x: {{uniform: [0, 1]}}}}\n", 1 + random_.below(12));
    yaml += random_.below(2) == 0 ? "" : random_.below(2) == 0 ? "search: tpe\n" : "search: auto\n";
    yaml += maybe("derived: {y: 2 * x}\nrequire: [y < 1.5]\n");
    yaml += maybe("baseline: {x: -0.5}\n");
    yaml += maybe("rank_by: last\n") + maybe("constraints: [size < 4]\n");
    const std::string type = std::array{"asha", "asha", "auto", "median", "pbt"}[random_.below(5)];
    if (type != "median") yaml += maybe("objectives: {val_loss: min, size: min}\n");
    if (type != "pbt") yaml += maybe(fmt::format("repeats: {}\n", 1 + random_.below(3)));
    yaml += fmt::format("scheduler:\n  type: {}\n  max_epochs: {}\n", type, 1 + random_.below(6));
    if (type == "pbt") yaml += fmt::format("  mutate: [x]\n  every: {}\n", 1 + random_.below(2));
    if (type == "asha") {
      yaml += fmt::format("  reduction_factor: {}\n", 2 + random_.below(2));
      yaml += maybe("  pause: false\n");
    }
    yaml += maybe("  patience: 2\n");
    yaml += maybe("checkpoints: {keep_trials: 2}\n");
    yaml += "limits:\n  retries: 1000\n";
    return yaml + maybe(fmt::format("  total_epochs: {}\n", 1 + random_.below(30)));
  }

  std::vector<PrecedentRecord> precedents() const {
    if (seed_ % 4 != 0) return {};
    return {{.config = R"({"x": 0.25})", .reports = {{1, {{"val_loss", 1}, {"size", 1}}}}}};
  }

  double loss(TrialId trial, int epoch) const {
    Random draw(mix_seed(mix_seed(seed_, trial), epoch));
    return draw.below(20) == 0 ? std::nan("") : static_cast<double>(draw.below(10));
  }

  void step() {
    const std::uint64_t choice = random_.below(100);
    if (choice < 1) return restart();
    if (choice < 3 && is_steered() && requests_ < 8) return steer();
    if (choice < 20) return commit();
    if (choice < 35) return launch();
    if (choice < 65) return act_as_trainer();
    for (std::uint64_t count = 1 + random_.below(4); count > 0; --count) deliver();
  }

  bool is_steered() const { return seed_ % 3 == 1; }

  SteeringCommand draw_command() {
    const auto trial = static_cast<TrialId>(random_.below(sweep_.catalog.trial_count() + 1));
    const std::set<TrialId> excluded = sweep_.catalog.excluded_trials();
    switch (random_.below(7)) {
      case 0:
        return StopTrials{{trial}};
      case 1:
        return ExcludeTrials{{trial}};
      case 2:
        return ExcludeTrials{{excluded.begin(), excluded.end()}, /*undo=*/true};
      case 3:
        return AddTrial{{{"x", -1}}, trial};
      case 4:
        return AddTrial{};
      case 5:
        return ChangeSettings{{fmt::format("trials={}", 1 + random_.below(16))}};
      default:
        return ChangeSettings{
            {fmt::format("space.x={{uniform: [{}, {}]}}", -requests_, 1 - requests_)}};
    }
  }

  // The scheduler may be killed before the commit, or before the answer. Then it is asked again.
  void steer() {
    commit();
    const SteeringRequest request{std::to_string(++requests_), draw_command()};
    ChangeRecord change;
    try {
      for (bool is_answered = false; !is_answered;) {
        change = sweep_.controller->apply(request, 0);
        const std::uint64_t fate = random_.below(6);
        if (fate != 0) commit();
        is_answered = fate > 1;
        if (!is_answered) restart();
      }
    } catch (const InputError&) {
      EXPECT_FALSE(sweep_.catalog.has_changes()) << "a refused command changed something";
      return;
    }
    for (const AttemptId attempt : sweep_.controller->take_attempts_to_end())
      network_.emplace_back(AttemptEnd{attempt, Cause::kInterrupted});
    if (!change.text.empty()) changes_.push_back(change.text);
    if (const auto* stop = std::get_if<StopTrials>(&request.command))
      stopped_.insert(stop->trials.begin(), stop->trials.end());
    if (const auto* exclude = std::get_if<ExcludeTrials>(&request.command)) {
      stopped_.insert(change.trials.begin(), change.trials.end());
      was_excluded_ |= !change.trials.empty();
      for (const TrialId id : change.trials)
        held_when_excluded_[id] = !exclude->undo && !sweep_.catalog.checkpoints(id).empty();
    }
    if (change.text.starts_with("set space")) lowest_ = -requests_;
  }

  // Trainers of the old scheduler live on, and keep sending.
  void restart() {
    outbox_.clear();
    uncommitted_values_.clear();
    busy_.clear();
    sweep_.restart();
  }

  void launch() {
    if (busy_.size() == slots_ || sweep_.controller->launchable() == 0) return;
    const Launch launch = sweep_.controller->launch("slot", 0);
    EXPECT_FALSE(stopped_.contains(launch.attempt.trial)) << "a stopped trial was started again";
    const bool is_drawn = launch.attempt.number == 1 && launch.origin.repeat == 0 &&
                          !sweep_.catalog.trial(launch.attempt.trial).given;
    if (is_drawn && !launch.origin.parent) {
      EXPECT_GE(launch.config["x"], lowest_);
      EXPECT_LE(launch.config["x"], lowest_ + 1);
    }
    if (launch.resume) {
      EXPECT_TRUE(disk_.contains(launch.resume->id));
    }
    EXPECT_GE(launch.epochs_done(), launch.origin.epoch) << "a parent's checkpoint was lost";
    if (!sweep_.spec.keep_trials) {
      EXPECT_FALSE(sweep_.catalog.report(launch.attempt.trial, launch.epochs_done() + 1))
          << "an epoch was lost";
    }
    if (is_asking()) ask(launch);
    busy_.insert(launch.attempt);
    outbox_.emplace_back(launch);
  }

  bool is_asking() const { return seed_ % 5 == 2 && !sweep_.catalog.has_baseline(); }

  void ask(const Launch& launch) {
    const auto value_of = [&](const std::string& name, int most) {
      return sweep_.controller->on_ask(launch.attempt, name, {{"int", {0, most}}}).value.get<int>();
    };
    std::vector<int> values = {value_of("depth", 2)};
    for (int layer = 0; layer < values[0]; ++layer)
      values.push_back(value_of(fmt::format("width{}", layer), 100 * values[0]));
    const std::int64_t configuration = launch.origin.configuration;
    if (values_.contains(configuration)) {
      EXPECT_EQ(values, values_[configuration]) << "a value that was handed out has changed";
    }
    uncommitted_values_[configuration] = values;
  }

  void act_as_trainer() {
    if (!busy_.empty() && random_.below(40) == 0) {  // Silence, so the worker is given up.
      return network_.push_back(AttemptEnd{*busy_.begin(), Cause::kWorkerLost});
    }
    if (trainers_.empty()) return;
    auto& [id, trainer] = *std::next(trainers_.begin(), random_.below(trainers_.size()));
    if (!trainer.unanswered) {
      const CheckpointId checkpoint{id, ++trainer.epoch};
      disk_.insert(checkpoint);
      trainer.unanswered = MemorySweep::report(checkpoint, loss(id.trial, trainer.epoch));
      if (random_.below(25) == 0) trainer.unanswered = AttemptEnd{id, Cause::kCrash};
    }
    network_.push_back(*trainer.unanswered);
    if (std::holds_alternative<AttemptEnd>(*trainer.unanswered) && !busy_.contains(id)) {
      trainers_.erase(AttemptId(id));
    }
  }

  void deliver() {
    if (network_.empty()) return;
    std::swap(network_[random_.below(network_.size())], network_.back());
    const Message message = network_.back();
    const std::uint64_t fate = random_.below(10);
    if (fate != 0) network_.pop_back();  // Otherwise it will come again.
    if (fate != 1) std::visit([this](const auto& content) { receive(content); }, message);
  }

  void receive(const Report& report) {
    outbox_.emplace_back(Answer{report.id, sweep_.controller->on_report(report, 0)});
  }

  void receive(const AttemptEnd& end) {
    sweep_.controller->on_end(end, 0);
    busy_.erase(end.attempt);
  }

  void receive(const Launch& launch) {
    if (started_.insert(launch.attempt).second)
      trainers_[launch.attempt].epoch = launch.epochs_done();
  }

  void receive(const Answer& answer) {
    const auto found = trainers_.find(answer.to.attempt);
    if (found == trainers_.end() || found->second.epoch != answer.to.epoch) return;
    found->second.unanswered.reset();
    if (answer.verdict.action == Verdict::Action::kContinue) return;
    const bool refused = answer.verdict.action == Verdict::Action::kRefuse;
    found->second.unanswered =
        AttemptEnd{found->first, refused ? Cause::kInterrupted : Cause::kFinished};
  }

  void commit() {
    values_.merge(uncommitted_values_);
    for (const TrialContents& contents : sweep_.controller->commit(0).folders) {
      std::erase_if(disk_, [&](const CheckpointId& id) {
        return id.attempt.trial == contents.trial() && id <= contents.settled &&
               std::ranges::count(contents.kept, id) == 0;
      });
    }
    for (Message& message : std::exchange(outbox_, {})) {
      const auto* answer = std::get_if<Answer>(&message);
      if (answer != nullptr && answer->verdict.action != Verdict::Action::kRefuse)
        acknowledged_.insert(answer->to);
      network_.push_back(std::move(message));
    }
    Rows row = sweep_.catalog.database().query("SELECT trial, attempt, epoch FROM checkpoints");
    while (row.next()) {
      EXPECT_TRUE(disk_.contains({{row.integer(0), row.small_integer(1)}, row.small_integer(2)}))
          << "a catalogued checkpoint was deleted";
    }
  }

  void check_end() {
    const Catalog& catalog = sweep_.catalog;
    for (const CheckpointId& id : acknowledged_) {
      const auto report = catalog.report(id.attempt.trial, id.epoch);
      ASSERT_TRUE(report) << "an acknowledged report was lost";
      EXPECT_TRUE(report->id == id || (sweep_.spec.keep_trials && report->id > id));
    }
    EXPECT_EQ(catalog.progress().epochs, acknowledged_.size()) << "a report was doubled";
    EXPECT_LE(catalog.progress().epochs, sweep_.spec.limits.total_epochs.value_or(INT64_MAX));
    EXPECT_EQ(catalog.database().integer(
                  "SELECT count(*) FROM rung_results GROUP BY trial, epoch HAVING count(*) > 1"),
              0);
    EXPECT_EQ(catalog.database().integer("SELECT count(*) FROM attempts WHERE ended IS NULL"), 0);
    for (const TrialRecord& trial : catalog.trials()) check_trial(trial);
    if (sweep_.controller->progress().state == SweepState::kFinished) {
      const Criteria& criteria = sweep_.spec.criteria;
      EXPECT_TRUE(criteria.breeds || catalog.drawn_count() == catalog.settings().trials);
      if (sweep_.spec.keep_trials && criteria.objectives.size() == 1 && !was_excluded_) {
        EXPECT_LE(std::ssize(catalog.trials_with_checkpoints()),
                  *sweep_.spec.keep_trials * criteria.repeats.value_or(1));
      }
    }
    check_steering();
    // Weights that were pruned before an exclusion cannot be known to be needed.
    if (!was_excluded_ || !sweep_.spec.keep_trials) check_front();
    if (slots_ == 1 && changes_.empty() && !is_asking()) check_against_undisturbed();
  }

  void check_steering() const {
    const Catalog& catalog = sweep_.catalog;
    EXPECT_EQ(transformed(catalog.changes(), &ChangeRecord::text), changes_);
    const std::set<TrialId> excluded = catalog.excluded_trials();
    visit_contenders(catalog, catalog.objective(), [&](const Contender& contender) {
      EXPECT_FALSE(excluded.contains(contender.best().trial));
      return true;
    });
    if (const auto& leader = sweep_.controller->leader()) {
      EXPECT_FALSE(excluded.contains(leader->trial));
    }
    for (const auto& [id, held] : held_when_excluded_)
      EXPECT_TRUE(!held || !catalog.checkpoints(id).empty()) << "an excluded trial was pruned";
    if (sweep_.controller->progress().state != SweepState::kFinished) return;
    for (const TrialRecord& trial : catalog.trials()) {
      EXPECT_TRUE(!trial.given || stopped_.contains(trial.id) || trial.ran_to_end())
          << "given trial " << trial.id << " did not train in full";
    }
  }

  void check_trial(const TrialRecord& trial) const {
    EXPECT_EQ(sweep_.catalog.trials_by_state().at(trial.state),
              std::ranges::count(sweep_.catalog.trials(), trial.state, &TrialRecord::state));
    EXPECT_NE(trial.state, TrialState::kRunning);
    EXPECT_NE(trial.state, TrialState::kFailed);
    const auto checkpoints = sweep_.catalog.checkpoints(trial.id);
    const Criteria& criteria = sweep_.spec.criteria;
    const bool has_finished = sweep_.controller->progress().state == SweepState::kFinished;
    if (sweep_.spec.keep_trials || (criteria.breeds && !has_finished)) return;
    const int first = sweep_.catalog.origin(trial.id).epoch + 1;
    const bool is_allowed = criteria.constraints.empty() || trial.id * 7 % 5 < 4;
    int best = 0;
    for (int epoch = first; is_allowed && epoch <= trial.epochs; ++epoch) {
      if (std::isnan(loss(trial.id, epoch))) continue;
      if (best == 0 || loss(trial.id, epoch) < loss(trial.id, best)) best = epoch;
    }
    if (criteria.by_last && best > 0)
      best = std::isnan(loss(trial.id, trial.epochs)) ? 0 : trial.epochs;
    std::set<int> expected = {best, trial.epochs < first ? 0 : trial.epochs}, kept = {0};
    expected.insert(0);
    for (const CheckpointRecord& checkpoint : checkpoints) kept.insert(checkpoint.id.epoch);
    EXPECT_EQ(kept, expected);
    EXPECT_EQ(sweep_.catalog.best_epoch(trial.id, "val_loss").value_or(BestEpoch()).epoch, best);
  }

  // Whatever `keep_trials` says, the winner and all the front keep their weights.
  void check_front() const {
    const auto rivals = most_mature(sweep_.catalog, [](Contender&) { return true; });
    std::vector<Score> scores;
    scores.reserve(rivals.size());
    for (const Contender& rival : rivals) scores.push_back(score_of(sweep_.catalog, rival));
    std::vector<std::size_t> front = non_dominated(scores);
    if (sweep_.spec.criteria.objectives.size() == 1 && !front.empty()) front.resize(1);
    for (const std::size_t index : front) {
      if (rivals[index].maturity != Contender::kMature) continue;
      const auto has_weights = [this](const BestEpoch& result) {
        const auto held = sweep_.catalog.checkpoints(result.trial);
        return std::ranges::any_of(held,
                                   [&](const auto& one) { return one.id.epoch == result.epoch; });
      };
      EXPECT_TRUE(std::ranges::any_of(rivals[index].results, has_weights))
          << rivals[index].best().trial;
    }
  }

  void check_against_undisturbed() const {
    if (sweep_.spec.keep_trials) return;  // What is pruned depends on when commits fall.
    MemorySweep calm(yaml_, precedents());
    calm.run([this](TrialId trial, int epoch) { return loss(trial, epoch); });
    const auto decisions = [](const Catalog& catalog) {
      std::string text;
      for (const RungResult& result : catalog.rung_results()) {
        text += fmt::format("{}{}@{} ", result.trial, to_text(catalog.config(result.trial)),
                            result.epoch);
      }
      return text;
    };
    EXPECT_EQ(decisions(sweep_.catalog), decisions(calm.catalog));
    EXPECT_EQ(sweep_.states(), calm.states());
  }

  std::uint64_t seed_;
  Random random_;
  std::size_t slots_;
  std::string yaml_;
  MemorySweep sweep_;
  std::set<AttemptId> busy_;
  std::set<AttemptId> started_;
  std::map<AttemptId, Trainer> trainers_;
  std::vector<Message> outbox_;  // Waiting for the commit.
  std::vector<Message> network_;
  std::set<CheckpointId> disk_;
  std::set<CheckpointId> acknowledged_;
  std::map<std::int64_t, std::vector<int>> values_, uncommitted_values_;  // By configuration.
  int requests_ = 0;
  int lowest_ = 0;  // Of the range of x.
  std::vector<std::string> changes_;
  std::set<TrialId> stopped_;
  std::map<TrialId, bool> held_when_excluded_;
  bool was_excluded_ = false;
};

TEST(Schedules, KeepEveryInvariant) {
  const std::uint64_t first = number_in_environment("RUNG_FIRST_SEED", 0);
  for (std::uint64_t seed = first; seed < first + number_in_environment("RUNG_SCHEDULES", 2000);
       ++seed) {
    Schedule schedule(seed);
    schedule.run();
    ASSERT_FALSE(HasFailure()) << "RUNG_FIRST_SEED=" << seed << '\n' << schedule.yaml();
  }
}

}  // namespace
}  // namespace rung
