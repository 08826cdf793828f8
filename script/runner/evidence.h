#pragma once

#include "script/output_metrics.h"
#include "script/runner/saved_weights.h"

namespace rung {

// What the witness knows of where a value came from.
struct Provenance {
  int id = -1;             // By which to ask it for those weights.
  std::int64_t steps = 0;  // Of training, by the time that it was measured. 0 for an old value.
  bool is_known = false;   // Which weights it was measured on.
  bool is_of_training = false;  // Those are the ones being trained, which were not evaluated.
  Marks marks;                  // Of those weights, unless they are sharded.
};

// Says which of the values that a witnessed script shows are epochs. Pure.
//
// A value is an epoch if the script has trained since the last one that was. The latest epoch stays
// open until training goes on, since a later value may be a better reading of it.
class Evidence {
 public:
  struct Ruling {
    enum class Kind { kNewEpoch, kReplaces, kNone };
    Kind kind = Kind::kNone;
    std::string_view why;  // The value is none; or the one that it replaces is.
  };

  explicit Evidence(const std::string& metric) : of_training_(MetricName(metric).of_training()) {}

  Ruling on_value(const Shown& shown, const Provenance& origin);
  // The evaluation that showed the latest value has not ended.
  void on_evaluation_going_on() { is_running_ = was_latest_taken_; }
  void close() { is_open_ = false; }

  bool is_open() const { return is_open_; }
  // Where the epochs come from, once one has closed.
  bool admits(Shown::Source source) const;

 private:
  std::optional<std::string_view> reason_to_replace(const Shown& shown,
                                                    const Provenance& origin) const;

  bool of_training_;
  std::vector<std::size_t> weights_;  // A hash of each epoch's marks.
  Shown::Source source_ = Shown::Source::kLine;
  Provenance latest_;
  bool is_open_ = false;
  bool was_latest_taken_ = false;
  bool is_running_ = false;
};

}  // namespace rung
