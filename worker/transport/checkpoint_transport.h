#pragma once

#include "proto/scheduler.pb.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

// A checkpoint to go on from is not as the catalog recorded it.
class DamagedCheckpoint : public Error {
 public:
  using Error::Error;
};

// How one group's files get between its ranks and the sweep folder. This class is for ranks that
// work in that very folder, and StreamingTransport for those that do not.
//
// The calls that touch files block. They are for one thread at a time, and each attempt's begin
// with `fetch`.
class CheckpointTransport {
 public:
  explicit CheckpointTransport(CheckpointStore store) : store_(std::move(store)) {}
  virtual ~CheckpointTransport() = default;

  // The folder that the ranks see.
  const CheckpointStore& store() const { return store_; }
  // If not, there is no need to fetch for an attempt without a checkpoint, or to hand anything in.
  virtual bool streams() const { return false; }

  // Has what the attempt goes on from in place, with its checksums verified. Throws
  // DamagedCheckpoint.
  virtual void fetch(const v1::Start& start);

  // For the worker that leads the group; see CheckpointStore. What is published, and what is
  // synced, is durable in the sweep folder on return.
  virtual bool discard_if_empty(CheckpointId id) { return store_.discard_if_empty(id); }
  virtual std::vector<FileRecord> publish(CheckpointId id) { return store_.publish(id); }
  virtual void sync_trial(TrialId trial) { store_.sync_trial(trial); }
  // The reports up to `last` are about to be sent, and the trial's output/ should not lag them.
  virtual void on_published(CheckpointId /*last*/) {}

  // For the others: adds what their ranks have staged to what the leader will publish.
  virtual void contribute(CheckpointId /*id*/) {}

  // Never throws, since a log that cannot be written fails no trial.
  virtual void send_logs() {}
  // Sends whatever is left, once the ranks have stopped writing. `may_resume` is false if the trial
  // is over for good. It may be repeated. If it throws, the group must close.
  virtual void hand_in(bool /*may_resume*/) {}

  // Makes any call that waits for the network throw TransferRefused, from now on. Thread-safe.
  virtual void cancel() {}
  // Whether a StorageError can have been about the sweep's own disk. Thread-safe.
  virtual bool can_blame_sweep_disk() const { return true; }

 private:
  CheckpointStore store_;
};

CheckpointId checkpoint_to_resume(const v1::Start& start);

}  // namespace rung
