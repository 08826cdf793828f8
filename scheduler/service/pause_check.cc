#include "scheduler/service/pause_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "weights/state_dict.h"

namespace rung {
namespace {

// Takes one trial to the last milestone, restarting it at each one before.
class RestartingPlan : public PolicyPlan {
 public:
  explicit RestartingPlan(std::vector<int> milestones) : PolicyPlan(std::move(milestones)) {}

  std::unique_ptr<Policy> start() const override {
    return std::make_unique<Restarting>(milestones().back());
  }
  double expected_to_pass(std::size_t /*milestone*/, double arrivals) const override {
    return arrivals;
  }

 private:
  class Restarting : public Policy {
   public:
    explicit Restarting(int last) : last_(last) {}
    Decision on_result(const RungResult& result) override {
      return result.epoch == last_ ? Decision::kComplete : Decision::kRestart;
    }

   private:
    int last_;
  };
};

// What one run of the trial came to.
struct Rehearsal : SweepObserver {
  void on_notice(const std::string& text) override { notices.push_back(text); }
  void on_tick(const Catalog& /*catalog*/) override {}
  void on_unsaved_state(const std::vector<std::string>& things) override { unsaved = things; }

  bool interrupted = false;
  std::string error;
  std::vector<Metrics> epochs;
  bool saved = false;
  std::optional<Path> final_weights;
  std::vector<std::string> notices;
  std::vector<std::string> unsaved;
};

Rehearsal rehearse(const NewSweep& sweep, const SweepFolder& folder, std::vector<int> milestones,
                   const WorkerSupply& workers) {
  SweepSpec spec = sweep.spec();
  spec.policy = std::make_shared<RestartingPlan>(std::move(milestones));
  if (spec.criteria.repeats) spec.criteria.repeats = 1;
  spec.checkpoint_every = 1;
  spec.max_checkpoint_bytes.reset();
  spec.patience.reset();
  spec.target.reset();
  spec.limits.time.reset();
  spec.limits.total_epochs.reset();
  spec.reuse_processes = false;  // What survives a pause only in memory is lost by a crash.
  spec.audit = true;
  sweep.create(folder);
  CatalogWriter catalog = CatalogWriter::open(folder);
  SweepSettings settings = catalog.settings();
  settings.trials = 1;
  catalog.set_settings(settings);

  Rehearsal run;
  const SweepProgress end = run_scheduler(folder, catalog, spec, {.workers = workers}, run);
  run.interrupted = end.state == SweepState::kInterrupted;
  if (run.interrupted) return run;
  if (end.state == SweepState::kFailed) throw Error(end.note);
  if (const TrialRecord trial = catalog.trial(0); trial.state == TrialState::kFailed) {
    run.error = fmt::format("{}\n{}", trial.error, catalog.attempts(0).back().log_tail);
  }
  catalog.visit_reports(0,
                        [&](const ReportRecord& report) { run.epochs.push_back(report.metrics); });
  const std::vector<CheckpointRecord> checkpoints = catalog.checkpoints(0);
  run.saved = !checkpoints.empty();
  if (run.saved && checkpoints.back().model_file() != nullptr) {
    run.final_weights =
        folder.checkpoint(checkpoints.back().id) / checkpoints.back().model_file()->name;
  }
  return run;
}

bool has_same(const Metrics& metrics, const std::string& name, double value) {
  const auto found = metrics.find(name);
  return found != metrics.end() &&
         (found->second == value || (std::isnan(found->second) && std::isnan(value)));
}

// Equal tensors may be pickled differently.
bool hold_same_weights(const Path& a, const Path& b) {
  if (MappedFile(a).bytes() == MappedFile(b).bytes()) return true;
  const Path plain_a = Path(a) += ".plain", plain_b = Path(b) += ".plain";
  try {
    weights::write_state_dict(plain_a, weights::read_state_dict(a));
    weights::write_state_dict(plain_b, weights::read_state_dict(b));
  } catch (const InputError&) {
    return true;  // They are not tensors alone, so the metrics must speak for them.
  }
  return MappedFile(plain_a).bytes() == MappedFile(plain_b).bytes();
}

std::optional<Divergence> compare(const Rehearsal& straight, const Rehearsal& other,
                                  const std::string& metric,
                                  const std::vector<std::string>& ignored) {
  const std::size_t shared = std::min(straight.epochs.size(), other.epochs.size());
  for (std::size_t i = 0; i < shared; ++i) {
    std::vector<std::string> names = {metric};
    for (const auto& [name, value] : straight.epochs[i]) names.push_back(name);
    for (const std::string& name : names) {
      const double value = straight.epochs[i].at(name);
      if (has_same(other.epochs[i], name, value) || std::ranges::count(ignored, name) > 0) continue;
      const auto found = other.epochs[i].find(name);
      return Divergence{
          static_cast<int>(i + 1),
          fmt::format("{} is {} instead of {}", name,
                      found == other.epochs[i].end() ? "missing" : fmt::format("{}", found->second),
                      value)};
    }
  }
  const auto next = static_cast<int>(shared + 1);
  if (!other.error.empty()) return Divergence{next, "it fails: " + other.error};
  if (straight.epochs.size() != other.epochs.size()) {
    return Divergence{
        next, fmt::format("it ends after {} instead of {}",
                          counted(std::ssize(other.epochs), "epoch"), straight.epochs.size())};
  }
  if (straight.final_weights && other.final_weights &&
      !hold_same_weights(*straight.final_weights, *other.final_weights)) {
    return Divergence{next - 1, "the metrics agree, but the weights do not"};
  }
  return std::nullopt;
}

std::vector<std::string> unsteady_metrics(const Rehearsal& a, const Rehearsal& b,
                                          const std::string& except) {
  std::set<std::string> names;
  for (std::size_t i = 0; i < std::min(a.epochs.size(), b.epochs.size()); ++i) {
    for (const auto& [name, value] : a.epochs[i]) {
      if (name != except && !has_same(b.epochs[i], name, value)) names.insert(name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

PauseCheck check_pauses(const NewSweep& sweep, std::optional<int> epochs,
                        const WorkerSupply& workers,
                        const std::function<void(const std::string&)>& on_notice) {
  using enum PauseCheck::Outcome;
  if (const auto& script = sweep.spec().script; script && !script->can_pause()) {
    throw InputError(
        "the script has no `resume` words, so it is never paused, and there is nothing to check.");
  }
  // Workers on other hosts cannot see this one's temporary files.
  const bool remote = address_to_listen_on(sweep.spec(), workers).has_value();
  const auto scratch = temporary_folder(
      (remote ? std::filesystem::current_path() : std::filesystem::temp_directory_path()) /
      ".rung-check-XXXXXX");
  const int last = epochs.value_or(sweep.spec().max_epochs());
  const std::string& metric = sweep.spec().objective().metric;
  const auto run = [&](const char* name, std::vector<int> milestones) {
    on_notice(fmt::format("Training trial 0 {}...", name));
    return rehearse(sweep, SweepFolder(*scratch / name), std::move(milestones), workers);
  };

  const Rehearsal straight = run("straight", {last});
  if (straight.interrupted) return {kInterrupted};
  if (!straight.error.empty())
    throw Error("trial 0 fails even without a pause: {}", straight.error);
  std::ranges::for_each(straight.notices, on_notice);
  const Rehearsal again = run("again", {last});
  if (again.interrupted) return {kInterrupted};
  PauseCheck check{.epochs = static_cast<int>(straight.epochs.size()),
                   .saves_checkpoints = straight.saved,
                   .unsaved = straight.unsaved,
                   .ignored = unsteady_metrics(straight, again, metric)};
  auto divergence = compare(straight, again, metric, check.ignored);
  if (divergence) {
    check.outcome = kNotRepeatable;
  } else if (straight.saved) {
    std::vector<int> every_epoch(check.epochs);
    std::iota(every_epoch.begin(), every_epoch.end(), 1);
    every_epoch.back() = last;  // Scripts set their schedules by it.
    const Rehearsal paused = run("with a pause after each epoch", std::move(every_epoch));
    if (paused.interrupted) return {kInterrupted};
    divergence = compare(straight, paused, metric, check.ignored);
    if (divergence) check.outcome = kChangedByPause;
  }
  check.divergence = divergence.value_or(Divergence());
  return check;
}

}  // namespace rung
