#pragma once

#include "script/output_metrics.h"
#include "worker/script/metrics_file.h"
#include "worker/script/saved_files.h"
#include "worker/script/script_process.h"
#include "worker/script/trial_link.h"

namespace rung {

// The script ended with an error or a signal.
struct ScriptFailed {
  ExitStatus status;
  std::string last_words;
};

// Follows a running script as rank 0: reports its epochs, each with the weights that belong to it,
// and ends the script when the trial is paused or stopped.
class ScriptWatch {
 public:
  // `drafts` is a folder on the sweep's disk for checkpoints on their way. `first_epoch` is the
  // trial's epoch before the script's first. The references must outlive it.
  ScriptWatch(const ScriptSpec& spec, TrialLink& link, SavedFiles& files, const Path& folder,
              Path drafts, int first_epoch);

  // Returns when the script is gone. Throws ScriptFailed, or Error if it showed no metric.
  void follow(ScriptProcess& script);

 private:
  const std::vector<Metrics>& epochs() const { return file_ ? file_->epochs() : output_.epochs(); }
  void on_new_epochs(ScriptProcess& script);
  void on_tick(ScriptProcess& script);
  void on_exit(ScriptProcess& script);
  void look_at_files(const ScriptProcess& script);
  void keep(const WeightsPairing::Answer& answer, bool at_exit = false);
  void report_up_to(int epoch);
  bool must_wait() const;

  const ScriptSpec& spec_;
  TrialLink& link_;
  SavedFiles& files_;
  Path drafts_;
  int first_epoch_;
  int already_reported_;  // By earlier attempts.
  Ranker ranker_;
  OutputMetrics output_;
  std::optional<MetricsFile> file_;
  WeightsPairing pairing_;
  int seen_ = 0;
  std::map<int, Path> weights_;  // By the trial's epoch, for those not yet reported.
  double next_tick_ = 0;
  double last_change_ = 0;
  double last_epoch_ = 0;
  bool warned_ = false;
  bool has_ended_ = false;
};

}  // namespace rung
