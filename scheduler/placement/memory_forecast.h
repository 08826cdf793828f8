#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// The memory that a trial should be given, in bytes for each rank.
struct Need {
  std::optional<std::int64_t> expected;  // Absent until some trial has been measured.
  std::int64_t least = 0;                // With less, it is not worth a try.
  bool alone = false;
};

// What trials need of one kind of memory, a host's or a GPU's, going by what they have used. Pure.
//
// A trial that has run needs what it did before. A new one is taken to be as large as the largest,
// unless each parameter that tells small trials from large ones says that it is small.
class MemoryForecast {
 public:
  // Some trial holds so much, and may yet take more.
  void on_sighting(std::int64_t bytes) { most_seen_ = std::max(most_seen_, bytes); }
  // The peak of an attempt that has finished an epoch: as of that epoch, and as of now.
  void on_measured(TrialId trial, const Json& config, std::int64_t first, std::int64_t peak);
  // The trial ran out of memory beside others, in the `room` that they left it.
  void on_crowded(TrialId trial, std::int64_t peak, std::int64_t room);
  // It ran out by itself, where there was less than `least`.
  void on_too_small(TrialId trial, std::int64_t least);
  // It is to run alone.
  void isolate(TrialId trial);
  // An attempt of the trial has ended well.
  void on_success(TrialId trial) { shortages_.erase(trial); }

  bool has_measured() const { return !recent_.empty(); }
  bool has_run_out() const { return has_run_out_; }
  std::int64_t most_seen() const { return most_seen_; }

  Need need_of(TrialId trial, const Json& config) const;
  // Of a trial as small as any so far.
  Need smallest_need() const;
  // What to keep free for a running trial whose peak at its first epoch was `first`.
  std::int64_t peak_to_come(std::int64_t first) const;

 private:
  struct Measurement {
    Json config;
    std::int64_t peak = 0;
  };

  // The values of one parameter with which trials were small.
  struct SmallSide {
    std::string parameter;
    std::set<Json> values;  // For numbers, all those between count too.
    std::int64_t largest = 0;

    bool holds(const Json& config) const;
  };

  struct Shortage {
    int times_crowded = 0;
    std::int64_t wanted = 0;
    std::int64_t least = 0;
  };

  std::int64_t expected_of_new(const Json& config) const;
  std::optional<SmallSide> small_side_of(const std::string& parameter) const;

  std::map<TrialId, Measurement> recent_;
  std::map<TrialId, std::int64_t> peaks_;
  std::map<TrialId, Shortage> shortages_;
  std::int64_t most_seen_ = 0;
  std::int64_t smallest_ = 0;
  std::int64_t largest_ = 0;
  double growth_ = 1;  // The most by which a peak has risen after the first epoch.
  bool has_run_out_ = false;
  mutable std::optional<std::vector<SmallSide>> small_sides_;  // Worked out when asked for.
};

}  // namespace rung
