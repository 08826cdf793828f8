#pragma once

#include "base/json.h"
#include "base/notice.h"
#include "storage/catalog/records.h"
#include "storage/checkpoints/checkpoint_store.h"

// What the controller is told, and what it answers.

namespace rung {

struct Launch {
  AttemptId attempt;
  Json config;
  Origin origin;
  Json parent_config;
  std::optional<CheckpointRecord> resume;  // Its own, or on a child's first start its parent's.
  int until = 0;  // The trainer may go on, without waiting for verdicts, up to this epoch.
  int max_epochs = 0;
  std::vector<CheckpointRecord> held;  // All the trial's own, if not every epoch is to be saved.

  int epochs_done() const { return resume ? resume->id.epoch : 0; }
};

// Where an attempt runs.
struct AttemptPlace {
  std::string slot;
  std::string code;  // The snapshot that the slot runs, if it runs one.
  std::string gpus;
  // What is set aside if trials fail there that train elsewhere, if not just the slot.
  std::string suspect;
};

// An epoch has ended, and its checkpoint is durable.
struct Report {
  CheckpointId id;
  Metrics metrics;
  std::vector<FileRecord> files;      // Empty if the trial saved nothing.
  bool last = false;                  // The trainer has chosen to end here.
  std::vector<std::string> warnings;  // From the trainer, for the user.
  std::vector<std::string> unsaved;   // State outside its checkpoint, if it was asked to look.
  bool attached = false;  // No new epoch, but the files of one that was reported without any.
  std::int64_t step = 0;  // If it came before the step at which it was due.
  bool ahead = false;     // The trainer has already trained past it, so a stop would save nothing.
  bool disowns = false;   // No new epoch: the attempt's checkpoints may be of other epochs.
};

// To a trial that has asked for a value.
struct AskedValue {
  Json value;
  std::string refusal;  // If there is none.
};

struct Verdict {
  enum class Action {
    kContinue,
    kPause,
    kStop,
    kRefuse,  // The attempt has been superseded, and nothing was recorded.
  };
  Action action = Action::kRefuse;
  int until = 0;

  bool operator==(const Verdict&) const = default;
};

struct AttemptEnd {
  // Whether the failure is one that other trials would meet too.
  enum class StopsSweep { kNever, kIfFirst, kAlways };

  AttemptId attempt;
  Cause cause = Cause::kFinished;
  std::string error;
  std::string log_tail;
  bool config_unseen = false;  // The trainer failed before it was given any configuration.
  bool was_crowded = false;    // With kOutOfMemory: it will be given more room.
  Peaks peaks;
  StopsSweep stops_sweep = StopsSweep::kNever;
};

// What may be done now that a commit is durable.
struct Committed {
  std::vector<TrialContents> folders;  // Those to bring in line.
  std::vector<Notice> notices;
  // With the run's first checkpoint: about how much more room the sweep's checkpoints will take.
  std::optional<std::uint64_t> bytes_to_come;
};

}  // namespace rung
