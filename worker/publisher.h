#pragma once

#include <vector>

#include "proto/scheduler.pb.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "storage/checkpoints/retention.h"

namespace rung {

// Makes one attempt's checkpoints durable. It blocks on the disk; for one thread at a time.
class Publisher {
 public:
  Publisher(CheckpointStore store, const v1::Welcome& sweep);

  // Publishes the staged checkpoints of consecutive epochs, and lists their files in the reports.
  //
  // The reports must be committed together. Checkpoints that retention would drop in that very
  // commit are never synced, and their reports list no files.
  void publish(std::vector<v1::Report>& reports);

 private:
  std::vector<v1::Report*> worth_keeping(std::vector<v1::Report>& reports);

  CheckpointStore store_;
  std::vector<SweepObjective> objectives_;
  std::vector<CheckpointRecord> held_;  // Those of this attempt that the catalog will have kept.
};

}  // namespace rung
