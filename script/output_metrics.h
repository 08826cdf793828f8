#pragma once

#include <deque>
#include <memory>
#include <set>

#include "script/output_lines.h"
#include "script/script_spec.h"
#include "storage/checkpoints/ranker.h"

namespace rung {

// Finds epochs in a program's output. Each line that shows the sweep's metric is one.
class OutputMetrics {
 public:
  // Throws InputError for a pattern that cannot be used. `spec` must outlive it.
  OutputMetrics(const ScriptSpec& spec, std::string metric, int max_epochs);
  ~OutputMetrics();

  void feed(std::string_view bytes) { lines_.feed(bytes); }
  void finish();

  const std::vector<Metrics>& epochs() const { return epochs_; }
  // False while further lines may add metrics to the latest epoch.
  bool is_latest_complete() const { return !latest_open_; }
  // False once an epoch has come from a progress bar, which shows things when it pleases.
  bool is_timely() const { return timely_; }

  // The last few lines of output.
  std::string last_lines() const;
  // The error for a program that has ended without an epoch.
  std::string no_metric_error() const;
  // The last line of a Python traceback, or else the last line.
  std::string last_words() const;

 private:
  struct Regexes;

  void on_line(const OutputLine& line);
  Metrics metrics_in(const std::string& text) const;
  bool counts(const OutputLine& line, double value);
  bool is_summary(const std::string& text, double value) const;
  void add(const Metrics& found);

  const ScriptSpec& spec_;
  std::string metric_;
  int max_epochs_;
  std::unique_ptr<Regexes> regexes_;
  OutputLines lines_;
  std::vector<Metrics> epochs_;
  Metrics upcoming_;
  std::set<std::string> expected_;  // The metrics that an epoch usually has.
  bool latest_open_ = false;
  bool timely_ = true;
  std::optional<double> last_drawn_;
  bool bar_was_left_ = false;
  std::deque<std::string> recent_;
  std::string exception_;
  bool in_traceback_ = false;
};

// The numbers in a JSON object, under dotted names. Empty if `text` is no such thing.
Metrics metrics_in_json(std::string_view text);

}  // namespace rung
