#pragma once

#include <vector>

#include "proto/scheduler.pb.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

// Makes one attempt's checkpoints durable. It blocks on the disk; for one thread at a time.
class Publisher {
 public:
  Publisher(CheckpointStore store, const v1::Welcome& sweep);

  // Publishes the staged checkpoints of consecutive epochs, and lists their files in the reports.
  //
  // The reports must be committed together. That commit would delete any checkpoint that is neither
  // the latest nor a best, so those are never synced, and their reports list no files.
  void publish(std::vector<v1::Report>& reports);

 private:
  struct Leader {
    v1::Objective objective;
    double loss;  // The best among the checkpoints published.
  };

  std::vector<v1::Report*> worth_keeping(std::vector<v1::Report>& reports);

  CheckpointStore store_;
  std::vector<Leader> leaders_;
};

}  // namespace rung
