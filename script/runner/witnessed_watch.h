#pragma once

#include "script/runner/metrics_file.h"
#include "script/runner/pairing_by_order.h"
#include "script/runner/pairing_by_value.h"
#include "script/runner/script_process.h"
#include "script/runner/witness_link.h"

namespace rung {

// What is seen of a running script from outside.
struct ScriptView {
  const ScriptSpec& spec;
  ScriptProcess& process;
  OutputMetrics& output;
  MetricsFile& table;
  SavedFiles& files;
  EpochReporter& epochs;
};

// Finds the epochs and weights of a script that its witness has seen train.
class WitnessedWatch {
 public:
  // The values that have been shown so far came before any training. The references must outlive
  // it.
  WitnessedWatch(const ScriptView& script, WitnessLink& witness);

  // The witness has begun a talk, and the script waits until the caller lets it go.
  void on_talk(const Json& message);
  // The script has written something, or some time has passed.
  void on_wake();
  // The witness has given up. From now on each value is an epoch, without weights.
  void on_witness_lost() { is_alone_ = true; }
  void on_exit();

 private:
  std::vector<Shown> take_values(const Json& message);
  std::vector<Provenance> trace(const std::vector<Shown>& values);
  void on_value(Shown shown, const Provenance& origin);
  void close_epoch(bool trains_on);
  void save(const Provenance& origin, const Path& folder);
  std::optional<Json> ask(const Json& question);

  ScriptView script_;
  WitnessLink& witness_;
  Evidence evidence_;
  PairingByValue by_value_;
  ScriptSpec closed_spec_;
  PairingByOrder by_order_;  // For weights that cannot be known by their values.
  std::size_t lines_taken_;
  std::size_t lines_closed_;
  std::size_t rows_taken_;
  std::int64_t closed_steps_ = 0;  // Of the latest epoch that has closed.
  Provenance open_;
  std::vector<Shown> of_batches_;  // The last resort of a script that shows nothing else.
  int values_after_first_ = 0;
  bool is_alone_ = false;
  bool needs_order_ = false;
};

}  // namespace rung
