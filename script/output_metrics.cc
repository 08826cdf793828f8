#include "script/output_metrics.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "script/patterns.h"

namespace rung {
namespace {

constexpr std::size_t kMostMetricsInAnEpoch = 200;
constexpr std::size_t kRecentLines = 40;
constexpr std::size_t kLinesShown = 3;
constexpr std::size_t kLongestLineKept = 200;
constexpr double kRounding = 2e-3;
constexpr std::string_view kWandbMark = "wandb.log ";
constexpr std::string_view kWandbSummaryMark = "wandb.summary ";

Metrics row_after(std::string_view mark, const std::string& text) {
  const std::size_t at = text.find(std::string(mark) + '{');
  return at == std::string::npos ? Metrics() : metrics_in_json(text.substr(at + mark.size()));
}

}  // namespace

struct OutputMetrics::Regexes {
  RE2 counter{R"((\d+) */ *(\d+))", output_regex()};
  RE2 superlative{R"((?i)^\W*(?:[a-z]+\W+){0,3}(?:best|lowest|highest) )", output_regex()};
  std::deque<RE2> patterns;
};

OutputMetrics::OutputMetrics(const ScriptSpec& spec, const std::vector<std::string>& wanted,
                             int max_epochs)
    : spec_(spec),
      metric_(wanted.front()),
      max_epochs_(max_epochs),
      regexes_(std::make_unique<Regexes>()),
      usual_(wanted),
      lines_([this](const OutputLine& line) { on_line(line); }) {
  for (const auto& [name, regex] : spec.patterns) {
    const RE2& pattern = regexes_->patterns.emplace_back(regex, output_regex());
    if (!pattern.ok())
      throw InputError("the pattern for {} is not valid: {}.", name, pattern.error());
    if (pattern.NumberOfCapturingGroups() != 1) {
      throw InputError(
          "the pattern for {} needs one pair of parentheses, around the number, as in 'loss "
          "(\\S+)'; write any others as (?:...).",
          name);
    }
    expected_.insert(name);
  }
}

OutputMetrics::~OutputMetrics() = default;

void OutputMetrics::finish() {
  lines_.finish();
  latest_open_ = false;
}

PrintedValues::Line OutputMetrics::read(const std::string& text) {
  if (spec_.wandb) {
    if (const Metrics summary = row_after(kWandbSummaryMark, text); summary.contains(metric_))
      summary_ = summary.at(metric_);
    Metrics row = row_after(kWandbMark, text);
    if (row.contains(metric_)) summary_.reset();
    if (metric_ != "_step") row.erase("_step");  // It is for sweeps that name no metric.
    return {row};
  }
  // Without a pattern, a line speaks for an epoch only if it shows the sweep's own metric.
  const bool has_pattern =
      std::ranges::count(spec_.patterns, metric_, &ScriptSpec::Pattern::metric) > 0;
  PrintedValues::Line found = has_pattern ? PrintedValues::Line() : usual_.read(text);
  for (std::size_t i = 0; i < spec_.patterns.size(); ++i) {
    std::string group;
    if (!RE2::PartialMatch(text, regexes_->patterns[i], &group)) continue;
    const auto number = whole_number(group.erase(0, group.find_first_not_of(" \t$")));
    if (!number) continue;
    found.metrics[spec_.patterns[i].metric] = number->value;
    if (spec_.patterns[i].metric == metric_) found.tolerance = number->tolerance;
  }
  return found;
}

// As in "Best epoch 2: val_loss=0.3", perhaps with other digits than that epoch's line had.
bool OutputMetrics::is_summary(const std::string& text, double value) const {
  const auto is_the_same = [&](const Shown& earlier) {
    return std::abs(earlier.metrics.at(metric_) - value) <= kRounding * std::abs(value);
  };
  return RE2::PartialMatch(text, regexes_->superlative) && std::ranges::any_of(shown_, is_the_same);
}

// A bar shows one value many times over, and may show a running one. It counts when the value is
// new, and the bar is full or counts epochs.
bool OutputMetrics::counts(const OutputLine& line, double value) {
  if (spec_.wandb) return true;
  if (is_summary(line.text, value)) return false;
  std::int64_t done = 0, total = -1;
  const bool has_counter = RE2::PartialMatch(line.text, regexes_->counter, &done, &total);
  if (!line.redrawn || (line.final && !has_counter && last_drawn_ != value)) return true;
  const bool due =
      shows_every_bar_ || line.final || (has_counter && (done == total || total == max_epochs_));
  const bool repeated =
      last_drawn_ && (*last_drawn_ == value || (std::isnan(*last_drawn_) && std::isnan(value)));
  if (!due || repeated) return false;
  last_drawn_ = value;
  bar_was_left_ = line.final;
  return true;
}

void OutputMetrics::note_any_exception(const std::string& line) {
  // PyTorch leads each line of a rank's traceback with "[rank0]: ".
  const std::string text =
      line.substr(line.starts_with("[rank") ? std::min(line.size(), line.find("]:") + 3) : 0);
  if (in_traceback_ && !text.empty() && text[0] != ' ') exception_ = shortened(text, 500);
  // It may begin on the line of a progress bar.
  in_traceback_ = text.ends_with("Traceback (most recent call last):") ||
                  (in_traceback_ && text.starts_with(' '));
}

void OutputMetrics::on_line(const OutputLine& line) {
  if (line.final) {
    recent_.push_back(shortened(line.text, kLongestLineKept));
    if (recent_.size() > kRecentLines) recent_.pop_front();
    note_any_exception(line.text);
  }
  if (!spec_.metrics_file.empty()) return;
  const auto [found, tolerance] = read(line.text);
  const auto own = found.find(metric_);
  if (own == found.end()) {
    // Keras leaves each epoch's bar standing, and heads the next with a line of its own.
    if (!line.redrawn && bar_was_left_) last_drawn_.reset();
    if (line.final && !found.empty()) add(found);
  } else if (counts(line, own->second)) {
    add(found);
    Shown& latest = shown_.back();
    latest.source = line.final ? Shown::Source::kLine : Shown::Source::kBar;
    latest.text = shortened(line.text, kLongestLineKept);
    latest.tolerance = tolerance;
    latest.counts_batches = spec_.patterns.empty() && counts_batches(line.text);
  }
}

// Other metrics may be printed before the sweep's or after it. One that the latest epoch already
// has belongs to the next.
void OutputMetrics::add(const Metrics& found) {
  const auto is_in_latest = [this](const auto& entry) {
    return shown_.back().metrics.contains(entry.first);
  };
  // W&B's loggers put the epoch's number in each of its rows, beside what is new.
  const auto begins_next = [&](const auto& entry) {
    return is_in_latest(entry) && (!spec_.wandb || entry.first == metric_ ||
                                   shown_.back().metrics.at(entry.first) != entry.second ||
                                   std::ranges::all_of(found, is_in_latest));
  };
  if (latest_open_ && std::ranges::any_of(found, begins_next)) {
    std::erase_if(expected_, [this](const std::string& name) {
      return !shown_.back().metrics.contains(name);
    });
    latest_open_ = false;
  }
  // No patterns say what a script gives to wandb.log after the metric, but its first epoch shows.
  const auto is_learning = [this] { return spec_.wandb && shown_.size() == 1; };
  for (const auto& [name, value] : found) {
    if (latest_open_ && is_learning()) expected_.insert(name);
    Metrics& epoch = latest_open_ ? shown_.back().metrics : upcoming_;
    if (epoch.size() < kMostMetricsInAnEpoch || name == metric_ || epoch.contains(name))
      epoch[name] = value;
  }
  if (found.contains(metric_)) {
    shown_.push_back({std::exchange(upcoming_, {})});
    latest_open_ = true;
  }
  if (is_learning()) return;
  latest_open_ = latest_open_ && std::ranges::any_of(expected_, [this](const std::string& name) {
                   return !shown_.back().metrics.contains(name);
                 });
}

std::string OutputMetrics::last_words() const {
  return !exception_.empty() || recent_.empty() ? exception_ : recent_.back();
}

std::string OutputMetrics::no_metric_error() const {
  if (spec_.wandb)
    return fmt::format("the script never gave {} to wandb.log; check the metric's name.", metric_);
  if (recent_.empty())
    return fmt::format("the script printed nothing; have it print a line such as {}=0.25.",
                       metric_);
  PatternAdvice best;
  for (const std::string& line : recent_) {
    const std::optional<PatternAdvice> advice = advise_pattern(line, metric_);
    if (advice && advice->likeness >= best.likeness) best = *advice;
  }
  const std::string patterns = fmt::format("{{{}: '{}'}}", metric_, best.pattern);
  const std::string fix =
      best.pattern.empty()
          ? fmt::format("Name a metric that it prints, or have it print a line such as {}=0.25.",
                        metric_)
          : fmt::format(
                "This pattern would match. Put it in the `script` section, or add the "
                "option:\n  metrics: {}\n  --set {}",
                patterns, shell_quoted("script.metrics=" + patterns));
  const auto first =
      recent_.end() - static_cast<std::ptrdiff_t>(std::min(recent_.size(), kLinesShown));
  return fmt::format("the script printed no {}.\nIts last lines were:\n  {}\n{}", metric_,
                     fmt::join(first, recent_.end(), "\n  "), fix);
}

}  // namespace rung
