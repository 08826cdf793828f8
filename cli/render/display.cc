#include "cli/render/display.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "cli/render/sweep_text.h"
#include "cli/render/table.h"
#include "scheduler/progress/slow_trials.h"
#include "storage/catalog/trial_query.h"

namespace rung::cli {
namespace {

constexpr double kSecondsBetweenPanels = 0.2;
constexpr int kMostLeaders = 5;
constexpr int kMostJobLines = 3;
constexpr std::size_t kMostDeviceLines = 4;
constexpr int kMostSlowTrialLines = 3;

double thread_cpu_seconds() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

Line bar_line(const std::string& name, const Forecast& forecast, int columns) {
  const int width = std::clamp(columns - 56, 8, 40);
  const auto filled = static_cast<int>(forecast.done * width);
  const bool utf8 = locale_is_utf8();
  Span done{"", Ink::kAccent}, rest{"", Ink::kFaint};
  for (int i = 0; i < filled; ++i) done.text += utf8 ? "━" : "#";
  for (int i = filled; i < width; ++i) rest.text += utf8 ? "─" : "-";
  return {{shortened(name, std::max(8, columns / 5)) + ' ', Ink::kBold},
          done,
          rest,
          {' ' + forecast_text(forecast)},
          {fmt::format(" ({} so far)", format_duration(forecast.elapsed)), Ink::kFaint}};
}

Line states_line(const Catalog& catalog, const SweepStatus& status) {
  std::string started = started_text(catalog);
  if (!catalog.criteria().repeats) started.erase(started.rfind(' '));  // The label has the noun.
  Line line = {{"trials  ", Ink::kFaint}, {started}};
  for (const auto& [state, count] : status.trials) {
    if (count == 0) continue;
    line.push_back({line.size() == 2 ? ": " : ", "});
    line.push_back({fmt::format("{} {}", count, name_of(state)),
                    state == TrialState::kFailed ? Ink::kAlarm : Ink::kPlain});
  }
  return line;
}

Line milestones_line(const SweepSpec& spec, const SweepStatus& status) {
  std::string text;
  for (const int epoch : milestones_shown(spec, status)) {
    text += fmt::format("{}{} at {}", text.empty() ? "" : ", ", results_at(status, epoch),
                        spec.cadence.place(epoch));
  }
  return {{fmt::format("{:7} ", std::string(spec.policy->milestone_name()) + 's'), Ink::kFaint},
          {text}};
}

// One for each, or if there are many, one for all those that are held by the same thing.
std::vector<std::string> device_lines(const std::vector<DeviceRecord>& devices) {
  std::vector<std::string> lines;
  std::map<std::pair<bool, Bottleneck>, std::vector<int>> alike;
  for (const DeviceRecord& device : devices) {
    lines.push_back(device_text(device));
    alike[{device.gpu.empty(), device.bottleneck}].push_back(device.trials);
  }
  if (lines.size() <= kMostDeviceLines) return lines;
  lines.clear();
  for (const auto& [kind, trials] : alike) {
    const auto [fewest, most] = std::ranges::minmax(trials);
    lines.push_back(fmt::format("{}: {}{} each; {}",
                                counted(std::ssize(trials), kind.first ? "host" : "GPU"),
                                fewest == most ? "" : fmt::format("{} to ", fewest),
                                counted(most, "trial"), bottleneck_text(kind.second)));
  }
  return lines;
}

std::string result_text(const Catalog& catalog, const Contender& contender) {
  return contender.repeats ? mean_text(*contender.repeats, catalog.objective().metric)
                           : number_text(catalog.ranker().value(contender.loss));
}

// Empty without a baseline, and while that is the only result.
std::string lead_text(const Catalog& catalog) {
  const SweepObjective& objective = catalog.objective();
  const auto baseline = baseline_of(catalog, objective);
  if (!baseline) return "";
  std::string text;
  visit_contenders(catalog, objective, [&](const Contender& contender) {
    if (catalog.origin(contender.best().trial).configuration == 0) return true;
    text = baseline_text(*baseline, catalog.ranker().value(contender.loss), objective,
                         fmt::format("trial {}", contender.best().trial));
    return false;
  });
  return text;
}

// Straight from the catalog: no checkpoint is read.
std::vector<Line> leader_lines(const Catalog& catalog, const SweepSpec& spec, int most) {
  const SweepObjective& objective = catalog.objective();
  Table table({"TRIAL", "STATE", unit_heading(catalog.cadence()), objective.metric, "CONFIG"});
  int count = 0;
  visit_contenders(catalog, objective, [&](const Contender& contender) {
    if (count >= most) return false;
    const BestEpoch& best = contender.best();
    const Json all = flattened(catalog.config(best.trial));
    Json varied = Json::object();
    for (const Parameter& parameter : spec.space.parameters()) {
      if (all.contains(parameter.name)) varied[parameter.name] = all[parameter.name];
    }
    table.add({std::to_string(best.trial), std::string(name_of(catalog.trial(best.trial).state)),
               std::to_string(catalog.reached(best.trial, best.epoch)),
               result_text(catalog, contender), config_text(varied)});
    return ++count < most;
  });
  if (count == 0) return {};
  std::vector<Line> lines = {{}};
  for (const std::string& line : split_at(table.render(), '\n')) {
    const Ink ink = lines.size() == 1 ? Ink::kFaint : lines.size() == 2 ? Ink::kBold : Ink::kPlain;
    lines.push_back({{line, ink}});
  }
  return lines;
}

std::vector<Line> panel_lines(const Catalog& catalog, const SweepSpec& spec,
                              const SweepStatus& status, const Forecast& forecast,
                              WindowSize window) {
  std::vector<Line> lines = {bar_line(catalog.settings().name, forecast, window.columns),
                             states_line(catalog, status), milestones_line(spec, status)};
  if (spec.is_open_ended() && status.rung_counts.empty()) lines.pop_back();
  if (const std::string lead = lead_text(catalog); !lead.empty())
    lines.push_back({{"baseline ", Ink::kFaint}, {lead}});
  for (const std::string& line : device_lines(status.devices)) lines.push_back({{line}});
  int jobs = 0;
  for (const JobRecord& job : status.jobs) {
    if (job.reason.empty() || ++jobs > kMostJobLines) continue;
    lines.push_back({{"job     ", Ink::kFaint}, {job_text(job)}});
  }
  std::vector<SlowTrial> slow_trials = find_slow_trials(catalog, status);
  slow_trials.resize(std::min<std::size_t>(slow_trials.size(), kMostSlowTrialLines));
  for (const SlowTrial& slow : slow_trials)
    lines.push_back({{describe(slow, spec.cadence), Ink::kAlarm}});
  const int room = window.rows - static_cast<int>(lines.size()) - 3;
  std::ranges::move(leader_lines(catalog, spec, std::min(room, kMostLeaders)),
                    std::back_inserter(lines));
  return lines;
}

std::string counts_text(const Catalog& catalog, const SweepStatus& status) {
  std::string text = fmt::format("{}; {}", states_text(status.trials),
                                 trained_text(status.progress, catalog.cadence()));
  const SweepObjective& objective = catalog.objective();
  visit_contenders(catalog, objective, [&](const Contender& first) {
    text += fmt::format("; best {} {} (trial {})", objective.metric, result_text(catalog, first),
                        first.best().trial);
    return false;
  });
  if (const std::string lead = lead_text(catalog); !lead.empty()) text += ". Baseline: " + lead;
  for (const std::string& line : device_lines(status.devices)) text += ". " + line;
  return text;
}

}  // namespace

std::string forecast_text(const Forecast& forecast) {
  std::string share = fmt::format("{}%", static_cast<int>(100 * forecast.done));
  if (!forecast.seconds_left) return share;
  const double left = *forecast.seconds_left;
  return fmt::format("{}, about {} left", share,
                     left < 59 ? fmt::format("{:.0f} s", left + 0.5) : format_duration(left));
}

void ProgressDisplay::show(const Notice& notice) {
  if (are_notices_json()) return announce(notice);
  if (!notice.text.empty()) terminal_.print(notice.text);
}

double ProgressDisplay::refresh() {
  if (!catalog_) catalog_.emplace(folder_);
  const double began = thread_cpu_seconds();
  catalog_->catch_up(folder_);
  if (spec_text_ != catalog_->settings().spec) spec_ = stored_spec(*catalog_);
  spec_text_ = catalog_->settings().spec;
  const SweepStatus status = read_status(*catalog_, folder_);
  const Forecast outlook = forecast(*catalog_, spec_, status);
  double pause = kSecondsBetweenPanels;
  if (terminal_.can_redraw() && !are_notices_json()) {
    terminal_.draw(panel_lines(*catalog_, spec_, status, outlook, terminal_.size()));
  } else {
    // A day's sweep should not fill its log with these.
    pause = std::clamp(outlook.elapsed / 10, 2.0, 60.0);
    const std::string counts = counts_text(*catalog_, status);
    if (std::exchange(last_counts_, counts) != counts) {
      show({fmt::format("{}: {}", forecast_text(outlook), counts), Notice::Kind::kProgress});
    }
    for (const SlowTrial& slow : find_slow_trials(*catalog_, status)) {
      if (mentioned_.emplace(slow.trial, slow.epoch).second) show(describe(slow, spec_.cadence));
    }
  }
  return std::max(pause, 100 * (thread_cpu_seconds() - began));
}

}  // namespace rung::cli
