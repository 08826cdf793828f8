#pragma once

#include <deque>
#include <memory>
#include <set>

#include "script/output_lines.h"
#include "script/pattern_advice.h"
#include "script/printed_values.h"
#include "script/script_spec.h"

namespace rung {

// A value of the sweep's metric as a program showed it, with the other metrics that go with it.
struct Shown {
  enum class Source {
    kLine,
    kBar,  // Which is drawn when it pleases.
    kFile,
    kFramework,
  };

  Metrics metrics;
  Source source = Source::kLine;
  std::string text;             // The line, or where else it came from.
  double tolerance = 0;         // How far it may have been rounded.
  bool counts_batches = false;  // So it may be only the mean so far.
};

// Finds the values of the sweep's metric in a program's output.
class OutputMetrics {
 public:
  // `wanted` are the metrics that the sweep ranks by, its own first. Throws InputError for a
  // pattern that cannot be used. `spec` must outlive it.
  OutputMetrics(const ScriptSpec& spec, const std::vector<std::string>& wanted, int max_epochs);
  ~OutputMetrics();

  void feed(std::string_view bytes) { lines_.feed(bytes); }
  void finish();
  // From now on each new value of a validation metric in a progress bar counts, since the caller
  // can tell which of them are epochs.
  void show_every_bar() { shows_every_bar_ = MetricName(metric_).of_validation(); }

  const std::vector<Shown>& shown() const { return shown_; }
  // What a run of W&B's gave as its result, if that is not simply the latest value.
  std::optional<double> summary() const { return summary_; }
  // False while further lines may add metrics to the latest.
  bool is_latest_complete() const { return !latest_open_; }

  // The error for a program that has ended without showing the metric.
  std::string no_metric_error() const;
  // The last line of a Python traceback, or else the last line.
  std::string last_words() const;

 private:
  struct Regexes;

  void on_line(const OutputLine& line);
  void note_any_exception(const std::string& line);
  PrintedValues::Line read(const std::string& text);
  bool counts(const OutputLine& line, double value);
  bool is_summary(const std::string& text, double value) const;
  void add(const Metrics& found);

  const ScriptSpec& spec_;
  std::string metric_;
  int max_epochs_;
  std::unique_ptr<Regexes> regexes_;
  PrintedValues usual_;
  OutputLines lines_;
  std::vector<Shown> shown_;
  std::optional<double> summary_;
  Metrics upcoming_;
  std::set<std::string> expected_;  // The metrics that an epoch usually has.
  bool latest_open_ = false;
  bool shows_every_bar_ = false;
  std::optional<double> last_drawn_;
  bool bar_was_left_ = false;
  std::deque<std::string> recent_;
  std::string exception_;
  bool in_traceback_ = false;
};

}  // namespace rung
