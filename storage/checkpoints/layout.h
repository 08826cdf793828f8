#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "base/files.h"

namespace rung {

using TrialId = std::int64_t;

// One launch of a trial. Numbers count from 1.
struct AttemptId {
  TrialId trial = 0;
  int number = 0;

  auto operator<=>(const AttemptId&) const = default;
};

// Ordered as they are written: by attempt, then epoch.
struct CheckpointId {
  AttemptId attempt;
  int epoch = 0;

  auto operator<=>(const CheckpointId&) const = default;
};

inline constexpr const char* kWeightsFile = "weights.pt";
inline constexpr const char* kStagingSuffix = ".partial";

// Of all that a trial attaches besides metrics, as JSON.
inline constexpr std::size_t kMostNoteBytes = 64 << 10;
inline constexpr const char* kNotesRefused =
    "its notes would be over 64 KiB, so some were not kept; save large things in the checkpoint "
    "instead.";

// Where everything in a sweep folder is. No name depends on a parameter. Touches no file.
class SweepFolder {
 public:
  explicit SweepFolder(const Path& root);

  // Absolute.
  const Path& root() const { return root_; }
  Path catalog() const { return root_ / "catalog.db"; }
  Path sweep_file() const { return root_ / "sweep.yaml"; }
  Path preprocessing() const { return root_ / "preprocessing.json"; }
  Path init_weights() const { return root_ / "init_weights.pt"; }
  // A pickled Python function, which only the sweep's command may load.
  Path function() const { return root_ / "function"; }
  // Holds a folder for each snapshot of the code that invited workers were given.
  Path code() const { return root_ / "code"; }
  Path lost_and_found() const { return root_ / "lost+found"; }
  // What only a running sweep needs: its lock and credentials.
  Path runtime() const { return root_ / ".rung"; }

  // Where scripts run. Nothing in it outlasts a run.
  Path scratch() const { return root_ / ".scratch"; }
  // The user's code as it was when the run began, each file under its whole path.
  Path frozen_code() const { return scratch() / "code"; }
  // Which trial made each file of weights that a script has saved outside this folder.
  Path claims() const { return runtime() / "claims"; }
  // The Python that rung adds to trials.
  Path own_python() const { return scratch() / "python"; }

  Path trials() const { return root_ / "trials"; }
  Path trial(TrialId id) const;
  Path config(TrialId id) const { return in_trial(id, "config.json"); }
  Path best_weights(TrialId id) const { return in_trial(id, "best.pt"); }
  Path logs(TrialId id) const { return in_trial(id, "logs"); }
  // What a script wrote in its working folder.
  Path output(TrialId id) const { return in_trial(id, "output"); }
  Path log(AttemptId attempt, int rank) const;
  Path checkpoints(TrialId id) const { return in_trial(id, "checkpoints"); }
  Path checkpoint(CheckpointId id) const;
  // Where a checkpoint is written before it is published.
  Path staging(CheckpointId id) const { return checkpoint(id) += kStagingSuffix; }

  // The checkpoint that `entry`, in a trial's checkpoints folder, is or was to become.
  std::optional<CheckpointId> identify(TrialId trial, const Path& entry) const;

 private:
  // In one piece, since each `/` copies every component, and this is done for every epoch.
  Path in_trial(TrialId id, std::string_view name) const;

  Path root_;
};

}  // namespace rung
