#pragma once

#include <optional>
#include <vector>

#include "storage/checkpoints/checksum.h"
#include "storage/checkpoints/disk.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// What one trial's folder should hold, according to a committed state of the catalog.
struct TrialContents {
  std::vector<CheckpointId> kept;
  std::vector<CheckpointId> damaged;  // Not kept, but what is left of them may be of use.
  std::optional<CheckpointId> best;   // Whose weights best.pt is.
  // The catalog has ruled on every checkpoint up to this one. Later ones may be on their way.
  CheckpointId settled;

  TrialId trial() const { return settled.attempt.trial; }
};

// The file half of a checkpoint's life: write aside, sync, rename, sync the folder; then, once the
// catalog has committed the row, delete what it replaces. Calls for different steps may overlap.
class CheckpointStore {
 public:
  CheckpointStore(SweepFolder folder, Disk& disk) : folder_(std::move(folder)), disk_(&disk) {}

  const SweepFolder& folder() const { return folder_; }

  // Makes the trial's folder and config.json, if they are not there.
  void create_trial(TrialId trial, std::string_view config) const;
  // Makes those durable. Needed before the trial's first report is committed.
  void sync_trial(TrialId trial) const;

  // Returns an empty folder to write the checkpoint into.
  Path stage(CheckpointId id) const;
  // Removes the staged folder, and returns true, if it holds no file: that is no checkpoint.
  bool discard_if_empty(CheckpointId id) const;
  // Durable on return.
  std::vector<FileRecord> publish(CheckpointId id) const;

  // Points best.pt at the best weights, and then deletes the settled checkpoints that are not
  // kept. Only for the holder of the sweep's lock. Safe to repeat.
  void match_catalog(const TrialContents& contents) const;

  // Moves something under trials/ to lost+found/, if it exists.
  void move_to_lost_and_found(const Path& path) const;

  // Throws StorageError if the sweep's disk cannot take a small file.
  void probe(TrialId trial) const;

 private:
  SweepFolder folder_;
  Disk* disk_;
};

// The entries of a folder, sorted; none if it does not exist.
std::vector<Path> list_folder(const Path& folder);

}  // namespace rung
