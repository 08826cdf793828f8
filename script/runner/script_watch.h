#pragma once

#include "script/runner/witnessed_watch.h"

namespace rung {

// The script ended with an error or a signal.
struct ScriptFailed {
  ExitStatus status;
  std::string last_words;
};

// The script ended well without showing the metric, as it most likely will in every trial.
class NoMetric : public Error {
 public:
  using Error::Error;
};

// Follows a running script as rank 0: reports its epochs, each with the weights that belong to it,
// and ends the script when the trial is paused or stopped.
//
// Each value that it shows is an epoch, until its witness has seen it train. From then on a
// WitnessedWatch decides.
class ScriptWatch {
 public:
  // The references must outlive it.
  ScriptWatch(const ScriptView& script, WitnessLink& witness, bool has_other_ranks);

  // Returns when the script is gone. Throws ScriptFailed, NoMetric or Error.
  void follow();

 private:
  bool reads_table() const { return !script_.spec.metrics_file.empty(); }
  void hear_witness();
  void take_values();
  void on_tick();
  void report();
  bool lacks_weights() const;
  bool awaits_more() const;
  void on_exit();

  ScriptView script_;
  WitnessLink& witness_;
  bool has_other_ranks_;
  std::optional<WitnessedWatch> witnessed_;
  PairingByOrder pairing_;
  double started_;
  double next_tick_;
  double first_value_ = 0;
  double last_value_ = 0;
  int ahead_ = 0;  // The script had trained past so many epochs when it showed them.
};

}  // namespace rung
