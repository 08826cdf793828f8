#include "scheduler/service/rehearsal.h"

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

}  // namespace

std::shared_ptr<const Path> rehearsal_room(const NewSweep& sweep, const WorkerSupply& workers) {
  // Workers on other hosts cannot see this one's temporary files.
  const bool remote = address_to_listen_on(sweep.spec(), workers).has_value();
  return temporary_folder(
      (remote ? std::filesystem::current_path() : std::filesystem::temp_directory_path()) /
      ".rung-check-XXXXXX");
}

Rehearsal rehearse(const NewSweep& sweep, const SweepFolder& folder, std::vector<int> milestones,
                   const WorkerSupply& workers) {
  SweepSpec spec = sweep.spec();
  spec.policy = std::make_shared<RestartingPlan>(std::move(milestones));
  if (spec.criteria.repeats) spec.criteria.repeats = 1;
  spec.given.clear();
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
  run.notes = catalog.notes(0);
  for (const CheckpointRecord& checkpoint : checkpoints) {
    for (const FileRecord& file : checkpoint.files)
      run.files[checkpoint.id.epoch].push_back(file.name);
  }
  if (!checkpoints.empty() && checkpoints.back().model_file() != nullptr) {
    run.final_weights =
        folder.checkpoint(checkpoints.back().id) / checkpoints.back().model_file()->name;
  }
  return run;
}

}  // namespace rung
