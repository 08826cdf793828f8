#pragma once

#include <vector>

#include "proto/scheduler.pb.h"
#include "storage/checkpoints/retention.h"
#include "worker/transport/checkpoint_transport.h"

namespace rung {

// Makes one attempt's checkpoints durable. It blocks on the disk; for one thread at a time.
class Publisher {
 public:
  // `first_epoch` is the one that begins the trial's own folder. `transport` must outlive it.
  Publisher(CheckpointTransport& transport, Criteria criteria, int first_epoch)
      : transport_(transport), criteria_(std::move(criteria)), first_epoch_(first_epoch) {}

  // Publishes the staged checkpoints of consecutive epochs, and lists their files in the reports.
  //
  // The reports must be committed together. Checkpoints that retention would drop in that very
  // commit are never synced, and their reports list no files.
  void publish(std::vector<v1::Report>& reports);

 private:
  std::vector<v1::Report*> worth_keeping(std::vector<v1::Report>& reports);

  CheckpointTransport& transport_;
  Criteria criteria_;
  int first_epoch_;
  std::vector<CheckpointRecord> held_;  // Those of this attempt that the catalog will have kept.
};

}  // namespace rung
