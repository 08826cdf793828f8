#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/checkpoints/criteria.h"

namespace rung {

// A metric's name, without what differs between its usual spellings: val_loss, "Validation Loss",
// Loss/val and eval_loss are all the same.
class MetricName {
 public:
  explicit MetricName(std::string_view spelling);

  bool operator==(const MetricName&) const = default;
  bool has(std::string_view word) const;
  bool of_validation() const { return has("val") || has("test"); }
  bool of_training() const { return has("train"); }
  // In lower case and sorted, with "val", "train" and "acc" for the words that mean the same.
  const std::vector<std::string>& words() const { return words_; }

  // Which way is better, if the name is a well-known one.
  std::optional<Mode> usual_mode() const;

 private:
  std::vector<std::string> words_;
};

// Adds each of the `wanted` names that a table's row lacks, if the row has it under one other
// spelling, or else with "val" before it.
void add_wanted_names(Metrics& row, const std::vector<std::string>& wanted);

}  // namespace rung
