#include "scheduler/simulation/simulator.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "scheduler/control/controller.h"
#include "storage/catalog/contenders.h"

namespace rung {
namespace {

// Stands in for the clock, the workers and their trainers.
class Simulator {
 public:
  Simulator(const SweepSpec& spec, const CurveFinder& curves, const SimulationOptions& options)
      : spec_(spec),
        finder_(curves),
        options_(options),
        catalog_(CatalogWriter::create(":memory:", spec.settings(), options.precedents)),
        controller_(spec, catalog_, {}, 0),
        result_{.slots = options.slots} {}

  Simulation run() && {
    fill_slots();
    while (!agenda_.empty() && !controller_.is_halted()) {
      const auto [time, slot] = *agenda_.begin();
      if (options_.time_limit && time > *options_.time_limit) {
        advance_clock(*options_.time_limit);
        controller_.halt(SweepState::kLimited, "limits.time was reached");
        break;
      }
      agenda_.erase(agenda_.begin());
      advance_clock(time);
      if (!slot.is_training || finish_epoch(slot)) begin_epoch(slot);
      controller_.commit(now());
      fill_slots();
    }
    controller_.conclude(now());
    result_.progress = controller_.progress();
    result_.trials = std::ssize(curves_);
    if (!result_.improvements.empty()) {
      result_.best_config = catalog_.config(result_.improvements.back().trial);
    }
    if (spec_.criteria.objectives.size() > 1) note_front();
    result_.advice = advise(catalog_, spec_);
    return std::move(result_);
  }

 private:
  struct Slot {
    AttemptId attempt;
    int epoch = 0;             // The one being trained, or while launching the last one done.
    bool is_training = false;  // Otherwise it is launching.
  };

  double now() const { return result_.end().time; }

  void advance_clock(double time) {
    if (time == now()) return;
    Simulation::Moment moment = result_.end();
    moment.training_time += static_cast<double>(slots_training_) * (time - moment.time);
    moment.time = time;
    result_.moments.push_back(moment);
  }

  void fill_slots() {
    while (std::ssize(agenda_) < options_.slots && controller_.launchable() > 0) {
      const Launch launch = controller_.launch("simulated", now());
      const TrialId trial = launch.attempt.trial;
      if (trial == std::ssize(curves_)) {
        curves_.push_back(
            &finder_.find(launch.config, trial, spec_.trial_seed(trial, launch.origin.repeat)));
        result_.last_new_trial = now();
      }
      agenda_.emplace(now() + options_.launch_seconds, Slot{launch.attempt, launch.epochs_done()});
    }
  }

  const Curve& curve_of(const Slot& slot) const { return *curves_[slot.attempt.trial]; }

  const Curve::Epoch& recorded_epoch(const Slot& slot) const {
    const std::vector<Curve::Epoch>& epochs = curve_of(slot).epochs;
    return epochs[std::min<std::size_t>(slot.epoch, epochs.size()) - 1];
  }

  void begin_epoch(const Slot& slot) {
    const Curve& curve = curve_of(slot);
    if (curve.end == Curve::End::kFailed && slot.epoch >= std::ssize(curve.epochs)) {
      controller_.on_end({slot.attempt, Cause::kError, "the recorded trial failed here"}, now());
      return;
    }
    const Slot next{slot.attempt, slot.epoch + 1, true};
    ++slots_training_;
    agenda_.emplace(now() + recorded_epoch(next).seconds, next);
  }

  // Returns whether the attempt goes on.
  bool finish_epoch(const Slot& slot) {
    const Curve& curve = curve_of(slot);
    --slots_training_;
    ++result_.moments.back().epochs;
    if (slot.epoch > std::ssize(curve.epochs)) ++result_.unrecorded_epochs;

    Report report{
        .id = {slot.attempt, slot.epoch},
        .files = {{kWeightsFile}},
        .last = curve.end == Curve::End::kFinished && slot.epoch >= std::ssize(curve.epochs)};
    for (std::size_t i = 0; i < finder_.metrics().size(); ++i) {
      report.metrics[finder_.metrics()[i]] = recorded_epoch(slot).values[i];
    }
    const bool goes_on = controller_.on_report(report, now()).action == Verdict::Action::kContinue;
    if (!goes_on) controller_.on_end({slot.attempt}, now());
    note_leader();
    return goes_on;
  }

  void note_leader() {
    const std::optional<BestEpoch>& leader = controller_.leader();
    if (!leader) return;
    const double value = Ranker(spec_.objective()).value(leader->loss);
    auto& earlier = result_.improvements;
    if (!earlier.empty() && earlier.back().value == value) return;
    earlier.push_back({result_.end(), leader->trial, leader->epoch, value});
  }

  void note_front() {
    const std::vector<Contender> rivals = most_mature(catalog_, [](Contender&) { return true; });
    for (const std::size_t index : non_dominated(scores_of(catalog_, rivals))) {
      const BestEpoch& best = rivals[index].best();
      result_.front.push_back({best.trial, best.epoch, metrics_of(catalog_, rivals[index]),
                               catalog_.config(best.trial)});
    }
  }

  const SweepSpec& spec_;
  const CurveFinder& finder_;
  const SimulationOptions& options_;
  CatalogWriter catalog_;
  Controller controller_;
  Simulation result_;
  std::vector<const Curve*> curves_;  // By trial.
  // The occupied slots, by when each next needs attention. Equal times keep their order of entry.
  std::multimap<double, Slot> agenda_;
  std::int64_t slots_training_ = 0;
};

}  // namespace

Simulation::Moment Simulation::at(double time) const {
  const auto after = std::ranges::upper_bound(moments, time, {}, &Moment::time);
  if (after == moments.end()) return end();
  const Moment& before = *std::prev(after);
  const double share = (time - before.time) / (after->time - before.time);
  return {time, before.epochs, std::lerp(before.training_time, after->training_time, share)};
}

std::optional<Simulation::Improvement> Simulation::best_at(double time) const {
  const auto after = std::ranges::upper_bound(
      improvements, time, {}, [](const Improvement& found) { return found.moment.time; });
  if (after == improvements.begin()) return std::nullopt;
  return *std::prev(after);
}

std::optional<double> Simulation::busy_share(double from, double to) const {
  if (from == to) return std::nullopt;
  const double offered = static_cast<double>(slots) * (to - from);
  return std::min(1.0, (at(to).training_time - at(from).training_time) / offered);
}

Simulation simulate(const SweepSpec& spec, const CurveFinder& curves,
                    const SimulationOptions& options) {
  return Simulator(spec, curves, options).run();
}

}  // namespace rung
