#pragma once

#include "proto/scheduler.pb.h"
#include "storage/checkpoints/retention.h"

namespace rung {

// Says which of an attempt's epochs need a checkpoint, where the sweep does not save them all.
// Pure.
class SavePlanner {
 public:
  enum class Need {
    kNone,
    kIfLast,  // The trial's result is its last epoch, and this may turn out to be that.
    kSave,
  };

  SavePlanner(Criteria criteria, int every, const v1::Start& start);

  bool saves_every_epoch() const { return every_ <= 1; }
  // At `until` the trial may be paused. Epochs come in order, and those that need it are saved.
  Need need_of(int epoch, int until, Metrics metrics);

 private:
  Criteria criteria_;
  int every_;
  std::vector<CheckpointRecord> held_;
};

}  // namespace rung
