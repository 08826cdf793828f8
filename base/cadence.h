#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rung {

// How a sweep counts progress. Inside rung an epoch is the index of a report. A sweep of steps says
// at which step each report is due, and is shown to its user in those terms.
struct Cadence {
  std::int64_t report_every = 0;  // In steps; 0 in a sweep of epochs.
  std::int64_t max_steps = 0;

  bool in_steps() const { return report_every > 0; }
  // What users call the unit: "epoch" or "step".
  const char* unit() const { return in_steps() ? "step" : "epoch"; }

  // Where the report of that epoch is due, in the sweep's unit.
  std::int64_t due(std::int64_t epoch) const;
  // The epoch whose report is due exactly there, if any.
  std::optional<std::int64_t> epoch_due_at(std::int64_t step) const;
  // "epoch 3" or "step 300".
  std::string place(std::int64_t epoch) const;
  // So many epochs' worth of the unit.
  std::int64_t length(std::int64_t epochs) const {
    return in_steps() ? epochs * report_every : epochs;
  }
};

}  // namespace rung
