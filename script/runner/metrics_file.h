#pragma once

#include <vector>

#include "base/files.h"
#include "script/output_metrics.h"

namespace rung {

// Follows the CSV, JSON or TensorBoard files that a script writes, whatever their names. Each row,
// line or step that has the sweep's metric is a value. A file may grow, or be written anew.
class MetricsFile {
 public:
  // `pattern` may hold wildcards, and a folder stands for the TensorBoard files below it. If it is
  // empty, see `discover`. `wanted` are the metrics that the sweep ranks by, its own first.
  MetricsFile(Path folder, Path pattern, std::vector<std::string> wanted);

  // Without a pattern: takes the first of these that is named like a table and has the metric.
  void discover(const std::vector<Path>& written);
  // Reads the files that have changed. A last line without its end waits, unless `is_whole`.
  void refresh(bool is_whole);

  const std::vector<Shown>& shown() const { return shown_; }
  // Whether rows like the others follow the last value, with no value in them.
  bool goes_on() const { return goes_on_; }
  // The error for a script that has ended without a value.
  std::string no_metric_error() const;

 private:
  std::vector<Path> find_files() const;
  void read(const Path& file, bool is_whole);
  std::vector<Metrics> tensorboard_rows(const Path& file) const;

  Path folder_;
  Path pattern_;
  Path discovered_;
  std::vector<std::string> wanted_;
  std::map<Path, std::string> versions_;
  std::map<Path, std::vector<std::string>> rows_;  // Of each file, and of all TensorBoard's as one.
  std::vector<Shown> shown_;
  std::set<std::string> names_;  // Of all the metrics found.
  bool goes_on_ = false;
};

}  // namespace rung
