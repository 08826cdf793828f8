#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "storage/checkpoints/checksum.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// What one worker may touch in the sweep folder, for one attempt.
struct Grant {
  AttemptId attempt;
  std::string config;                  // The text of the trial's config.json.
  std::optional<CheckpointId> resume;  // The one checkpoint that it may read.
  std::optional<TrialId> parent;       // Whose output it may read, besides the trial's own.
  int first_rank = 0;                  // It writes the logs of these ranks.
  int ranks = 0;

  // Only the worker of rank 0 publishes checkpoints, and delivers the trial's output.
  bool leads() const { return first_rank == 0; }
};

// Which invited workers may do what. The dispatcher keeps it up to date, and the file server's
// threads consult it. Thread-safe, and no call waits for a transfer.
class Grants {
 public:
  struct Holder {
    std::uint64_t worker = 0;
    std::uint64_t group = 0;  // 0 for the worker itself, which may fetch the code.

    auto operator<=>(const Holder&) const = default;
  };

  // A grant, and what has become of it.
  struct Use {
    const Grant grant;
    std::atomic<bool> is_over = false;  // Only logs may still be delivered.
  };

  // A holder's streams take turns, and only the latest gets any.
  struct Turn {
    std::mutex mutex;
    std::atomic<int> latest_stream = 0;
  };

  void admit(std::uint64_t worker);
  // In place of the holder's last.
  void grant(Holder holder, Grant grant);
  void end_attempt(Holder holder);
  void withdraw(Holder holder);

  // Both are null for a stranger.
  std::shared_ptr<Turn> turn_of(Holder holder) const;
  std::shared_ptr<const Use> use_of(Holder holder) const;

  void on_published(Holder holder, CheckpointId id, std::vector<FileRecord> files);
  // The files of a checkpoint that the holder has published, and has yet to report.
  std::optional<std::vector<FileRecord>> published(Holder holder, CheckpointId id) const;
  // Whether a report is of the holder's attempt, and lists exactly what is durable for it.
  bool vouch_for(Holder holder, CheckpointId id, const std::vector<FileRecord>& files);

 private:
  struct Account {
    std::shared_ptr<Turn> turn = std::make_shared<Turn>();
    std::shared_ptr<Use> use;
    std::map<CheckpointId, std::vector<FileRecord>> published;
  };

  mutable std::mutex mutex_;
  std::map<Holder, Account> accounts_;
};

}  // namespace rung
