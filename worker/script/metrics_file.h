#pragma once

#include <vector>

#include "base/files.h"
#include "storage/checkpoints/ranker.h"

namespace rung {

// Follows the CSV, JSON Lines or TensorBoard files that a script writes. Each row, line or step
// that has the sweep's metric is an epoch.
class MetricsFile {
 public:
  // `pattern` may hold wildcards, and a folder stands for the TensorBoard files below it.
  MetricsFile(const Path& folder, const Path& pattern, std::string metric);

  // Reads the files again if they have changed. What is half-written waits, unless the script has
  // `ended`; only then does it throw InputError for a file that makes no sense.
  void refresh(bool ended);

  const std::vector<Metrics>& epochs() const { return epochs_; }
  // The error for a script that has ended without an epoch.
  std::string no_metric_error() const;

 private:
  std::vector<Path> find_files() const;

  Path folder_;
  Path pattern_;
  std::string metric_;
  std::string state_seen_;
  std::string state_read_;
  double read_at_ = 0;
  std::vector<Metrics> epochs_;
  std::vector<std::string> names_;  // Of all the metrics found.
};

// What a pattern with wildcards matches, from a folder whose own name is taken as it is.
std::vector<Path> paths_matching(const Path& folder, const Path& pattern);

}  // namespace rung
