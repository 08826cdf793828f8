#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/json.h"
#include "storage/checkpoints/checksum.h"
#include "storage/checkpoints/disk.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// In the scratch folder: where the user's folders are mirrored, and how each attempt's own are
// named.
inline constexpr const char* kMirrorsFolder = "mirrors";
inline constexpr const char* kAttemptFolderPrefix = "rung-trial-";

// What one trial's folder should hold, according to a committed state of the catalog.
struct TrialContents {
  std::vector<CheckpointId> kept;
  std::vector<CheckpointId> damaged;  // Not kept, but what is left of them may be of use.
  std::optional<CheckpointId> best;   // Whose weights best.pt is.
  // The catalog has ruled on every checkpoint up to this one. Later ones may be on their way.
  CheckpointId settled;
  std::map<int, int> last_reports;  // The last epoch on record for each attempt.
  std::string config;  // The text of config.json, if the trial has added to it as it ran.

  TrialId trial() const { return settled.attempt.trial; }
  bool has_heard_of(CheckpointId id) const;
};

// What came up while a folder was put in order.
struct Cleanup {
  std::vector<Path> rescued;  // Unknown to the catalog, and now at these paths in lost+found/.
  std::vector<std::string> errors;  // Why something is still there. Another try may do better.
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
  // Takes a folder that was written elsewhere on the sweep's disk instead.
  void stage_from(const Path& written, CheckpointId id) const {
    disk_->rename(written, folder_.staging(id));
  }
  // Removes the staged folder, and returns true, if it holds no file: that is no checkpoint.
  bool discard_if_empty(CheckpointId id) const;
  // The names of the staged files, sorted. Throws Error if one could not be part of a checkpoint.
  std::vector<std::string> staged_names(CheckpointId id) const;
  // Durable on return. `check` is shown the files first, and may throw to leave them staged.
  // Those in `known` were recorded as they were written, and are not read again.
  std::vector<FileRecord> publish(
      CheckpointId id, const std::function<void(const std::vector<FileRecord>&)>& check = {},
      const std::map<std::string, FileRecord>& known = {}) const;

  // Points best.pt at the best weights, and then clears away the settled checkpoints that are not
  // kept. It deletes only those that are half-written, or that the catalog has heard of and let go;
  // any other moves to lost+found/. Only for the holder of the sweep's lock. Safe to repeat.
  Cleanup match_catalog(const TrialContents& contents) const;

  // Moves something under trials/, if it exists, and returns where it is then.
  Path move_to_lost_and_found(const Path& path) const { return rescue(path, folder_.trials()); }

  // Empties the scratch folder, once no script is running. Files that scripts wrote above their own
  // folders are rescued.
  Cleanup clear_scratch() const;

  // Throws StorageError if the sweep's disk cannot take a small file, or has less than `room`
  // bytes left.
  void probe(TrialId trial, std::uint64_t room = 0) const;

 private:
  // Into lost+found/, under its path from `base`.
  Path rescue(const Path& path, const Path& base) const;
  void link_best_weights(const TrialContents& contents) const;

  SweepFolder folder_;
  Disk* disk_;
};

// The text of a trial's config.json.
std::string config_file_text(const Json& config);

// The entries of a folder, sorted; none if it does not exist.
std::vector<Path> list_folder(const Path& folder);

}  // namespace rung
