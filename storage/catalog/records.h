#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/cadence.h"
#include "base/json.h"
#include "storage/checkpoints/retention.h"
#include "storage/checkpoints/score.h"

// The rows of the catalog. Times are seconds since 1970.

namespace rung {

enum class SweepState { kRunning, kFinished, kLimited, kInterrupted, kFailed };

enum class TrialState { kPending, kRunning, kPaused, kStopped, kCompleted, kFailed };

// Why a trial is stopped. Only kSweepEnded is undone by extending the sweep.
enum class StopReason { kNone, kSweepEnded, kRanked, kPatience, kRequested };

// How an attempt ended.
enum class Cause {
  kFinished,     // Paused, stopped or completed as it should.
  kError,        // The trainer threw. That would happen again, so there is no retry.
  kCrash,        // These three are retried, up to limits.retries times.
  kTimeout,      //
  kWorkerLost,   //
  kPreempted,    // The rest are no fault of the trial, and are retried for free.
  kInterrupted,  //
  kDamagedCheckpoint,
  kStorage,
  kOutOfMemory,  // It fails the trial only if that ran alone.
  kGpuFault,     // Of any trial that shared its GPU under MPS.
};

// What keeps a GPU or a host from running more trials at once.
enum class Bottleneck {
  kNone,  // No trial is waiting.
  kCpus,
  kResources,   // The number in resources.gpus.
  kConcurrent,  // limits.concurrent.
  kMeasuring,
  kThroughput,
  kGpuMemory,
  kOtherProcesses,
  kHostMemory,
  kTrialAlone,
  kExclusive,  // The GPU takes one process at a time.
};

// The names that the catalog and the JSON use, in the order of the enumerators.
template <typename Enum>
inline constexpr std::array<std::string_view, 0> kNamesOf{};
template <>
inline constexpr auto kNamesOf<Mode> = std::to_array<std::string_view>({"min", "max"});
template <>
inline constexpr auto kNamesOf<SweepState> =
    std::to_array<std::string_view>({"running", "finished", "limited", "interrupted", "failed"});
template <>
inline constexpr auto kNamesOf<TrialState> = std::to_array<std::string_view>(
    {"pending", "running", "paused", "stopped", "completed", "failed"});
template <>
inline constexpr auto kNamesOf<StopReason> =
    std::to_array<std::string_view>({"", "sweep_ended", "ranked", "patience", "requested"});
template <>
inline constexpr auto kNamesOf<Cause> = std::to_array<std::string_view>(
    {"finished", "error", "crash", "timeout", "worker_lost", "preempted", "interrupted",
     "damaged_checkpoint", "storage", "out_of_memory", "gpu_fault"});
template <>
inline constexpr auto kNamesOf<Bottleneck> = std::to_array<std::string_view>(
    {"", "cpus", "resources", "concurrent", "measuring", "throughput", "gpu_memory",
     "other_processes", "host_memory", "trial_alone", "exclusive"});

template <typename Enum>
  requires(!kNamesOf<Enum>.empty())
std::string_view name_of(Enum value) {
  return kNamesOf<Enum>.at(static_cast<std::size_t>(value));
}

// Throws Error for a name that is not one of the enumeration's.
template <typename Enum>
Enum from_name(std::string_view name) {
  const auto found = std::ranges::find(kNamesOf<Enum>, name);
  if (found == kNamesOf<Enum>.end())
    throw Error("the catalog is damaged: it holds the unknown word '{}'.", name);
  return static_cast<Enum>(found - kNamesOf<Enum>.begin());
}

// What a sweep was asked to do. `rung resume` may change it.
struct SweepSettings {
  std::string name;
  std::string spec = "{}";  // The sweep file as JSON, with overrides applied.
  Criteria criteria;
  Cadence cadence;
  std::int64_t trials = 0;         // For the search to draw. With repeats, configurations.
  std::int64_t space_since = 0;    // How many it had drawn when the space was last changed.
  Path workdir;                    // Where the command runs and the data is.
  Path relative_source;            // The sweep file as seen from the sweep folder.
  std::vector<FileRecord> inputs;  // The data, relative to `workdir`, by sample_file.
};

struct SweepProgress {
  SweepState state = SweepState::kRunning;
  std::string note;         // Why it is in that state.
  std::int64_t epochs = 0;  // Trained so far, retrained ones included.
  double started = 0;       // When the latest run or resume began.
  std::int64_t epochs_at_start = 0;
  double updated = 0;
  std::int64_t steps = 0;  // As `epochs`, in a sweep of steps.
};

// One `rung run` or `rung resume`.
struct RunRecord {
  double started = 0;
  std::optional<double> ended;  // Absent for the latest, which lasts until progress's `updated`.
  std::int64_t slots = 0;       // The most that it had at once, used or not; 0 if not known.
};

// "27 epochs" or "2700 steps".
std::string trained_text(const SweepProgress& progress, const Cadence& cadence);

struct TrialRecord {
  TrialId id = 0;
  TrialState state = TrialState::kPending;
  StopReason reason = StopReason::kNone;
  int epochs = 0;          // The last epoch reported.
  int goal = 0;            // The epoch that it may train to before the policy decides again.
  bool requested = false;  // The goal is the user's, and adds no rung result.
  int attempts = 0;
  int retries = 0;
  std::string error;
  bool given = false;     // The user chose its values. It trains in full, outside the policy.
  bool excluded = false;  // From every ranking.

  // It went as far as it was meant to, and was not cut off for being behind.
  bool ran_to_end() const {
    return state == TrialState::kCompleted || reason == StopReason::kPatience;
  }
};

// Something that the user did to a sweep after it was made.
struct ChangeRecord {
  std::string request;  // The id of the request for it, if there was one.
  double time = 0;
  std::string text;             // "stopped trial 7".
  std::vector<TrialId> trials;  // Those that it changed or made.
};

// Where a trial comes from.
struct Origin {
  std::int64_t configuration = 0;  // Counted from 0. Without repeats, the trial's id.
  int repeat = 0;
  std::optional<TrialId> parent;  // The trial whose checkpoint it began with.
  int epoch = 0;                  // The sweep's epoch at its birth; 0 unless it was bred.

  bool operator==(const Origin&) const = default;
};

// A trial of an older sweep, which this one learns from.
struct PrecedentRecord {
  std::string sweep;  // Its folder.
  TrialId trial = 0;
  std::string config;                   // JSON.
  std::map<int, Metrics> reports;       // Some of them, by epoch.
  std::optional<double> loss;           // Of its result, where that can be set beside this sweep's.
  Json distributions = Json::object();  // As in an AskRecord.
};

// Of the values that a configuration's trials ask for as they run. The answers join its config.
struct AskRecord {
  Json distributions = Json::object();  // Of those asked for so far, by name, as in a space.
  Json plan = Json::object();           // What the searcher would answer; see GrowingSpace.
};

// The most that an attempt was seen to hold, in bytes.
struct Peaks {
  std::optional<std::int64_t> memory;      // All its processes together.
  std::optional<std::int64_t> gpu_memory;  // On the fullest of its GPUs.
};

struct AttemptRecord {
  AttemptId id;
  std::string slot;
  int from_epoch = 0;
  double started = 0;
  std::optional<double> ended;
  std::optional<Cause> cause;
  std::string error;
  std::string log_tail;
  std::string code;  // The snapshot that it ran; empty if it ran the user's own folder.
  std::string gpus;  // As in "0,1", on the host of its slot.
  Peaks peaks;       // Once it has ended.
};

struct ReportRecord {
  CheckpointId id;
  double time = 0;
  Metrics metrics;
  std::int64_t step = 0;  // In a sweep of steps.
};

// A trial's result at an epoch where the policy judges it.
struct RungResult {
  TrialId trial = 0;
  int epoch = 0;
  Score score;
};

// A worker that a launcher has asked a cluster for.
struct JobRecord {
  std::string id;
  std::string state;
  std::string reason;

  bool operator==(const JobRecord&) const = default;
};

// A GPU of a running sweep. With `gpu` empty, a host that has none for trials, and whose memory
// holds them back.
struct DeviceRecord {
  std::string host;
  std::string gpu;  // As CUDA_VISIBLE_DEVICES names it.
  std::string model;
  std::int64_t memory = 0;  // In bytes; 0 if not known.
  bool mps = false;
  int trials = 0;
  Bottleneck bottleneck = Bottleneck::kNone;

  bool operator==(const DeviceRecord&) const = default;
};

Json to_json(const Metrics& metrics);
Json to_json(const std::vector<FileRecord>& files);
Json to_json(const Score& score);
Json to_json(const ChangeRecord& change);
Score score_from_json(const Json& json);
Metrics metrics_from_json(const Json& json);
std::vector<FileRecord> files_from_json(const Json& json);

}  // namespace rung
