#include "script/output_metrics.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "base/dotted_names.h"
#include "base/text.h"

namespace rung {
namespace {

constexpr std::size_t kMostMetricsInALine = 200;
constexpr std::size_t kRecentLines = 40;
constexpr std::size_t kLinesShown = 3;
constexpr double kRounding = 2e-3;
constexpr std::string_view kWandbMark = "wandb.log {";
constexpr const char* kNumber =
    R"re([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b))re";

// Latin-1 matches any byte, so output need not be valid UTF-8.
RE2::Options regex_options() {
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  return options;
}

// `name=0.5`, `'name': 0.5` or `name: tensor(0.5)`, but not a summary such as `best name: 0.5`.
std::string pair_regex(const std::string& name) {
  return fmt::format(
      R"re(((?i:best|lowest|highest|min|max) +)?({})['"]? *[=:] *['"]?(?:[\w.]+\(\[?)?({}))re",
      name, kNumber);
}

std::optional<double> leading_number(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  return end == text.c_str() ? std::nullopt : std::optional(value);
}

// The words before a number in `line`, as a pattern; those most like the metric's name are
// preferred.
std::pair<int, std::string> pattern_for(const std::string& line, const std::string& metric) {
  static const RE2 labelled(
      fmt::format(R"re(((?:[A-Za-z][\w./@-]* +)?[A-Za-z][\w./@-]*)( *[=:] *| +){})re", kNumber),
      regex_options());
  std::pair<int, std::string> best = {-1, ""};
  absl::string_view rest = line;
  for (std::string label, separator; RE2::FindAndConsume(&rest, labelled, &label, &separator);) {
    std::string lower = label;
    std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
    int likeness = 0;
    for (std::size_t i = 0; i + 3 <= metric.size(); ++i)
      likeness += lower.find(metric.substr(i, 3)) != std::string::npos ? 1 : 0;
    if (likeness < best.first) continue;
    std::erase(separator, ' ');
    RE2::GlobalReplace(&label, R"(\.)", R"(\\.)");
    best = {likeness, label + (separator.empty() ? " +" : " *" + separator + " *") + R"((\S+))"};
  }
  if (best.first < 0 && leading_number(line)) best = {0, R"(^ *([-+.\de]+) *$)"};
  return best;
}

}  // namespace

struct OutputMetrics::Regexes {
  explicit Regexes(const std::string& metric)
      : pairs(pair_regex(RE2::QuoteMeta(metric) + R"re(|[A-Za-z_][\w./@-]*)re"), regex_options()) {}

  RE2 pairs;
  RE2 counter{R"((\d+) */ *(\d+))", regex_options()};
  RE2 superlative{R"((?i)^\W*(?:[a-z]+\W+){0,3}(?:best|lowest|highest) )", regex_options()};
  std::deque<RE2> patterns;
};

Metrics metrics_in_json(std::string_view text) {
  Metrics metrics;
  // Python writes these three, which JSON lacks.
  static const RE2 non_finite(R"re((: *)(-?)(?:(NaN)|Infinity)\b)re", regex_options());
  std::string strict(text);
  RE2::GlobalReplace(&strict, non_finite, R"(\1"\2\3inf")");
  try {
    const Json object = parse_json(strict, "a line", 10 * kMostMetricsInALine);
    const Json leaves = object.is_object() ? flattened(object) : Json::object();
    for (const auto& [name, value] : leaves.items()) {
      if (value == "NaNinf") {
        metrics[name] = std::nan("");
      } else if (value.is_number() || value == "inf" || value == "-inf" || value == "nan") {
        metrics[name] = number_from_json(value);
      }
    }
  } catch (const InputError&) {
    return {};
  }
  return metrics;
}

OutputMetrics::OutputMetrics(const ScriptSpec& spec, std::string metric, int max_epochs)
    : spec_(spec),
      metric_(std::move(metric)),
      max_epochs_(max_epochs),
      regexes_(std::make_unique<Regexes>(metric_)),
      lines_([this](const OutputLine& line) { on_line(line); }) {
  for (const auto& [name, regex] : spec.patterns) {
    const RE2& pattern = regexes_->patterns.emplace_back(regex, regex_options());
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

Metrics OutputMetrics::metrics_in(const std::string& text) const {
  if (spec_.wandb) {
    const std::size_t mark = text.find(kWandbMark);
    if (mark == std::string::npos) return {};
    Metrics row = metrics_in_json(text.substr(mark + kWandbMark.size() - 1));
    if (metric_ != "_step") row.erase("_step");  // It is for sweeps that name no metric.
    return row;
  }
  Metrics found;
  for (std::size_t i = 0; i < spec_.patterns.size(); ++i) {
    std::string number;
    if (!RE2::PartialMatch(text, regexes_->patterns[i], &number)) continue;
    if (const auto value = leading_number(number)) found[spec_.patterns[i].metric] = *value;
  }
  if (!found.contains(metric_) &&
      std::ranges::count(spec_.patterns, metric_, &ScriptSpec::Pattern::metric) == 0) {
    // Without a pattern, a line speaks for an epoch only if it shows the sweep's own metric.
    const std::size_t open = text.find('{'), close = text.rfind('}');
    Metrics usual = open < close && close != std::string::npos
                        ? metrics_in_json(text.substr(open, close - open + 1))
                        : Metrics();
    absl::string_view rest = usual.empty() ? absl::string_view(text) : "";
    for (std::string summary, name, number;
         usual.size() < kMostMetricsInALine &&
         RE2::FindAndConsume(&rest, regexes_->pairs, &summary, &name, &number);) {
      if (summary.empty()) usual.try_emplace(name, *leading_number(number));
    }
    if (usual.contains(metric_)) found.merge(usual);
  }
  return found;
}

// As in "Best epoch 2: val_loss=0.3", perhaps with other digits than that epoch's line had.
bool OutputMetrics::is_summary(const std::string& text, double value) const {
  const auto is_the_same = [&](const Metrics& epoch) {
    return std::abs(epoch.at(metric_) - value) <= kRounding * std::abs(value);
  };
  return RE2::PartialMatch(text, regexes_->superlative) &&
         std::ranges::any_of(epochs_, is_the_same);
}

// A bar shows one value many times over, and may show a running one. It counts when the value is
// new, and the bar is full or counts epochs.
bool OutputMetrics::counts(const OutputLine& line, double value) {
  if (spec_.wandb) return true;
  if (is_summary(line.text, value)) return false;
  std::int64_t done = 0, total = -1;
  const bool has_counter = RE2::PartialMatch(line.text, regexes_->counter, &done, &total);
  if (!line.redrawn || (line.final && !has_counter && last_drawn_ != value)) return true;
  const bool due = line.final || (has_counter && (done == total || total == max_epochs_));
  const bool repeated =
      last_drawn_ && (*last_drawn_ == value || (std::isnan(*last_drawn_) && std::isnan(value)));
  if (!due || repeated) return false;
  last_drawn_ = value;
  bar_was_left_ = line.final;
  timely_ = timely_ && line.final;
  return true;
}

void OutputMetrics::on_line(const OutputLine& line) {
  if (line.final) {
    recent_.push_back(shortened(line.text, 200));
    if (recent_.size() > kRecentLines) recent_.pop_front();
    // PyTorch leads each line of a rank's traceback with "[rank0]: ".
    const std::string text = line.text.substr(
        line.text.starts_with("[rank") ? std::min(line.text.size(), line.text.find("]:") + 3) : 0);
    if (in_traceback_ && !text.empty() && text[0] != ' ') exception_ = shortened(text, 500);
    in_traceback_ = text.starts_with("Traceback (most") || (in_traceback_ && text.starts_with(' '));
  }
  if (!spec_.metrics_file.empty()) return;
  const Metrics found = metrics_in(line.text);
  const auto own = found.find(metric_);
  // Keras leaves each epoch's bar standing, and heads the next with a line of its own.
  if (own == found.end() && !line.redrawn && bar_was_left_) last_drawn_.reset();
  if (own != found.end() ? counts(line, own->second) : line.final && !found.empty()) add(found);
}

// Other metrics may be printed before the sweep's or after it. One that the latest epoch already
// has belongs to the next.
void OutputMetrics::add(const Metrics& found) {
  const auto is_in_latest = [this](const auto& entry) {
    return epochs_.back().contains(entry.first);
  };
  // W&B's loggers put the epoch's number in each of its rows, beside what is new.
  const auto begins_next = [&](const auto& entry) {
    return is_in_latest(entry) && (!spec_.wandb || entry.first == metric_ ||
                                   epochs_.back().at(entry.first) != entry.second ||
                                   std::ranges::all_of(found, is_in_latest));
  };
  if (latest_open_ && std::ranges::any_of(found, begins_next)) {
    std::erase_if(expected_,
                  [this](const std::string& name) { return !epochs_.back().contains(name); });
    latest_open_ = false;
  }
  // No patterns say what a script gives to wandb.log after the metric, but its first epoch shows.
  const auto is_learning = [this] { return spec_.wandb && epochs_.size() == 1; };
  for (const auto& [name, value] : found) {
    if (latest_open_ && is_learning()) expected_.insert(name);
    Metrics& epoch = latest_open_ ? epochs_.back() : upcoming_;
    if (epoch.size() < kMostMetricsInALine || name == metric_ || epoch.contains(name))
      epoch[name] = value;
  }
  if (found.contains(metric_)) {
    epochs_.push_back(std::exchange(upcoming_, {}));
    latest_open_ = true;
  }
  if (is_learning()) return;
  latest_open_ = latest_open_ && std::ranges::any_of(expected_, [this](const std::string& name) {
                   return !epochs_.back().contains(name);
                 });
}

std::string OutputMetrics::last_lines() const {
  const auto first =
      recent_.end() - static_cast<std::ptrdiff_t>(std::min(recent_.size(), kLinesShown));
  return fmt::format("  {}", fmt::join(first, recent_.end(), "\n  "));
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
  std::pair<int, std::string> best = {-1, ""};
  for (const std::string& line : recent_) {
    if (auto pattern = pattern_for(line, metric_); pattern.first >= best.first)
      best = std::move(pattern);
  }
  const std::string patterns = fmt::format("{{{}: '{}'}}", metric_, best.second);
  const std::string fix = best.first < 0
                              ? fmt::format("Have it print a line such as {}=0.25.", metric_)
                              : fmt::format(
                                    "This pattern would match. Put it in the `script` section, or "
                                    "add the option:\n  metrics: {0}\n  --set {1}",
                                    patterns, shell_quoted("script.metrics=" + patterns));
  return fmt::format("the script printed no {}.\nIts last lines were:\n{}\n{}", metric_,
                     last_lines(), fix);
}

}  // namespace rung
