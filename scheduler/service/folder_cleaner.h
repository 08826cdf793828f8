#pragma once

#include <functional>
#include <set>

#include "base/background_thread.h"
#include "base/event_loop.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

// Brings trials' folders in line with the catalog on a thread of its own, and remembers those that
// it could not finish. For the loop's thread, on which the callbacks come.
class FolderCleaner {
 public:
  using Listener = std::function<void(const std::string&)>;

  // `on_fault` is for a disk that cannot even take best.pt. The references must outlive it.
  FolderCleaner(EventLoop& loop, const CheckpointStore& store, Listener on_notice,
                Listener on_fault);

  void clean(std::vector<TrialContents> folders);
  // Waits until all that it was given is done, and its callbacks have come.
  void finish();

  bool has_leftovers() const { return !leftovers_.empty(); }
  // The trials to give it again.
  std::set<TrialId> take_leftovers() { return std::exchange(leftovers_, {}); }

 private:
  void on_cleanup(TrialId trial, Cleanup cleanup);

  EventLoop& loop_;
  const CheckpointStore& store_;
  Listener on_notice_;
  Listener on_fault_;
  std::set<TrialId> leftovers_;
  std::set<TrialId> warned_of_;
  Mailbox mailbox_;
  std::optional<BackgroundThread> thread_;
};

}  // namespace rung
