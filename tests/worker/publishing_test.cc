// Fails the disk, or cuts the power, before each step in turn of a trial's checkpoints' lives, with
// the real attempt, store, controller and catalog. A commit counts as one step: SQLite makes it so.

#include <gtest/gtest.h>

#include "scheduler/service/wire.h"
#include "storage/catalog/audit.h"
#include "tests/scheduler/control/memory_sweep.h"
#include "tests/scratch_folder.h"
#include "tests/worker/faulty_disk.h"
#include "tests/worker/queued_host.h"

namespace rung {
namespace {

constexpr std::array kEpochLosses = {0.5, 0.1, 0.9, 0.8};

class PublishingRun {
 public:
  PublishingRun() { Disk().make_folder(folder_.trials()); }

  const SweepFolder& folder() const { return folder_; }
  const Catalog& catalog() const { return sweep_.catalog; }
  int acknowledged() const { return acknowledged_; }
  void restart() { sweep_.restart(); }

  // Trains until the trial or the disk is finished.
  void run(FaultyDisk& disk) {
    const CheckpointStore store(folder_, disk);
    commit(disk, store);
    if (!sweep_.controller->is_over()) train(disk, store);
    sweep_.controller->conclude(0);
    commit(disk, store);
    sweep_.controller->close();
  }

 private:
  void train(FaultyDisk& disk, const CheckpointStore& store) {
    const Launch launch = sweep_.controller->launch("slot", 0);
    commit(disk, store);
    const v1::Welcome welcome = to_welcome(sweep_.spec, {}, 1);
    QueuedHost host;
    CheckpointTransport transport(store);
    SupervisedAttempt attempt(host, transport, welcome, to_start(sweep_.spec, launch), 1);
    host.run_jobs();
    for (int epoch = launch.epochs_done() + 1; !attempt.outcome(); ++epoch) {
      if (!host.to_ranks.back().contains("checkpoint_dir")) {
        attempt.on_message(from_rank(0), {{"type", "done"}});
        break;
      }
      const Path staging = host.to_ranks.back()["checkpoint_dir"].get<std::string>();
      disk.write(staging / kWeightsFile, fmt::format("weights {}", epoch));
      disk.write(staging / "state.pt", "state");
      attempt.on_message(from_rank(0), report_message(epoch, kEpochLosses.at(epoch - 1)));
      host.run_jobs();
      for (const v1::Report& report : std::exchange(host.reports, {})) {
        const Verdict verdict = sweep_.controller->on_report(from_message(report), 0);
        commit(disk, store, report.epoch());
        attempt.on_verdict(to_message(verdict));
      }
    }
    EXPECT_NE(attempt.outcome()->cause(), v1::AttemptEnded::DAMAGED_CHECKPOINT);
    sweep_.controller->on_end(from_message(*attempt.outcome(), launch.attempt), 0);
  }

  void commit(FaultyDisk& disk, const CheckpointStore& store, int epoch = 0) {
    disk.step();
    const Committed committed = sweep_.controller->commit(0);
    acknowledged_ = std::max(acknowledged_, epoch);
    for (const TrialContents& contents : committed.folders) {
      // A scheduler would try again later, and so does the next run here.
      const Cleanup cleanup = store.match_catalog(contents);
      if (!cleanup.errors.empty()) throw StorageError(cleanup.errors[0]);
    }
  }

  ScratchFolder scratch_;
  SweepFolder folder_{scratch_.path()};
  MemorySweep sweep_{"scheduler: {type: none, max_epochs: 4}"};
  int acknowledged_ = 0;
};

void expect_consistent_after(FaultyDisk& disk, PublishingRun& run) {
  disk.reboot();
  run.restart();
  for (const Finding& finding : audit_sweep(run.catalog(), run.folder(), true).findings) {
    ADD_FAILURE() << "a catalogued checkpoint is unusable: " << finding.path;
  }
  if (run.acknowledged() > 0) {
    const auto checkpoints = run.catalog().checkpoints(0);
    EXPECT_EQ(checkpoints.back().id.epoch, run.acknowledged());
    EXPECT_EQ(checkpoints.front().id.epoch, std::min(run.acknowledged(), 2)) << "the best was lost";
  }

  FaultyDisk sound(run.folder().trials(), FaultyDisk::Fault::kFull, INT_MAX);
  run.run(sound);
  EXPECT_EQ(run.catalog().progress().epochs, kEpochLosses.size());
  EXPECT_EQ(read_file(run.folder().best_weights(0)), "weights 2");
  for (const Finding& finding : audit_sweep(run.catalog(), run.folder(), false).findings) {
    ADD_FAILURE() << name_of(finding.kind) << ' ' << finding.path;
  }
}

TEST(Publishing, TheSweepReopensConsistentAfterAFaultAtAnyStep) {
  using enum FaultyDisk::Fault;
  for (const FaultyDisk::Fault fault : {kFull, kLoseAll, kKeepOnlyNames}) {
    for (int step = 0; !HasFailure(); ++step) {
      SCOPED_TRACE(fmt::format("fault {} at step {}", static_cast<int>(fault), step));
      PublishingRun run;
      FaultyDisk disk(run.folder().trials(), fault, step);
      try {
        run.run(disk);
        EXPECT_FALSE(disk.has_struck());
        EXPECT_GT(step, 40);
        break;
      } catch (const PowerCut&) {
        expect_consistent_after(disk, run);
      } catch (const StorageError&) {
        expect_consistent_after(disk, run);
      }
    }
  }
}

}  // namespace
}  // namespace rung
