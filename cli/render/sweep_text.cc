#include "cli/render/sweep_text.h"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <set>
#include "base/console.h"
#include "base/text.h"
#include "cli/render/terminal.h"
#include "storage/catalog/trial_query.h"

namespace rung::cli {
namespace {

std::string repeats_line(const RepeatSummary& repeats, const std::string& first) {
  std::vector<std::string> parts;
  for (const auto& [name, mean] : repeats.mean) {
    parts.insert(name == first ? parts.begin() : parts.end(),
                 name + ' ' + mean_text(repeats, name));
  }
  return fmt::format("  mean     {}, over {}\n", fmt::join(parts, ", "),
                     counted(repeats.count, "repeat"));
}

// Only the values that changed on the way.
std::string schedule_lines(const std::vector<Ancestor>& ancestry, const Cadence& cadence) {
  const Json first = flattened(ancestry.front().config);
  std::set<std::string> changed;
  for (const Ancestor& ancestor : ancestry) {
    const Json values = flattened(ancestor.config);
    for (const auto& [name, value] : values.items()) {
      if (first.value(name, Json()) != value) changed.insert(name);
    }
  }
  std::string text;
  for (const auto& [trial, from, to, config] : ancestry) {
    const Json values = flattened(config);
    Json shown = Json::object();
    for (const auto& [name, value] : values.items()) {
      if (changed.contains(name)) shown[name] = value;
    }
    const std::string span = cadence.due(from - 1) + 1 == cadence.due(to)
                                 ? cadence.place(to)
                                 : fmt::format("{}s {} to {}", cadence.unit(),
                                               cadence.due(from - 1) + 1, cadence.due(to));
    text += fmt::format("  {:9}{} as trial {}: {}\n", text.empty() ? "schedule" : "", span, trial,
                        config_text(shown));
  }
  return text;
}

}  // namespace

std::string_view bottleneck_text(Bottleneck bottleneck) {
  switch (bottleneck) {
    case Bottleneck::kNone:
      return "no other trial is waiting";
    case Bottleneck::kCpus:
      return "there are no CPUs for more";
    case Bottleneck::kResources:
      return "resources.gpus allows no more";
    case Bottleneck::kConcurrent:
      return "limits.concurrent allows no more";
    case Bottleneck::kMeasuring:
      return "measuring before adding more";
    case Bottleneck::kThroughput:
      return "more would not be faster";
    case Bottleneck::kGpuMemory:
      return "no more fit in the GPU's memory";
    case Bottleneck::kOtherProcesses:
      return "other processes hold its memory";
    case Bottleneck::kHostMemory:
      return "no more fit in the host's memory";
    case Bottleneck::kTrialAlone:
      return "a trial that ran out of memory must run alone";
    case Bottleneck::kExclusive:
      return "it is in exclusive mode";
  }
  return "";
}

std::string device_text(const DeviceRecord& device) {
  return fmt::format("{} {}{}: {}{}; {}", device.gpu.empty() ? "Host" : "GPU " + device.gpu + " on",
                     device.host, device.model.empty() ? "" : " (" + device.model + ')',
                     counted(device.trials, "trial"), device.mps ? " under MPS" : "",
                     bottleneck_text(device.bottleneck));
}

std::string number_text(double value) { return fmt::format("{:.5g}", value); }

std::string value_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.4g}", value.get<double>());
  return shortened(plain_text(value), 60);
}

std::string config_text(const Json& config) {
  std::vector<std::string> settings;
  const Json leaves = flattened(config);
  for (const auto& [name, value] : leaves.items())
    settings.push_back(name + '=' + value_text(value));
  return joined(settings, " ");
}

std::string metrics_text(const Metrics& metrics, const std::string& first) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics) {
    parts.insert(name == first ? parts.begin() : parts.end(), name + ' ' + number_text(value));
  }
  return joined(parts);
}

std::string states_text(const std::map<TrialState, std::int64_t>& counts) {
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(state)));
  }
  return parts.empty() ? "none started" : joined(parts);
}

std::string started_text(const Catalog& catalog) {
  const std::int64_t started = catalog.configuration_count();
  // Children that make up for failed trials come on top.
  const std::int64_t planned = std::max(started, catalog.settings().trials + catalog.given_count());
  if (!catalog.criteria().repeats)
    return fmt::format("{} of {}", started, counted(planned, "trial"));
  return fmt::format("{} of {}, in {}", started, counted(planned, "configuration"),
                     counted(catalog.trial_count(), "trial"));
}

std::string mean_text(const RepeatSummary& repeats, const std::string& metric) {
  std::string mean = number_text(repeats.mean.at(metric));
  if (repeats.count < 2) return mean;
  return fmt::format("{} {} {:.3g}", mean, locale_is_utf8() ? "±" : "+/-",
                     repeats.deviation.at(metric));
}

std::string unit_heading(const Cadence& cadence) { return cadence.in_steps() ? "STEP" : "EPOCH"; }

std::string job_text(const JobRecord& job) {
  return job.id + ": " + job.state + (job.reason.empty() ? "" : " (" + job.reason + ")");
}

std::string path_text(const Path& path) {
  std::error_code gone;
  const std::string relative = path.lexically_relative(std::filesystem::current_path(gone));
  const bool below = !relative.empty() && !relative.starts_with("..") && !relative.starts_with('-');
  return below ? relative : path.string();
}

std::string path_argument(const Path& path) { return shell_quoted(path_text(path)); }

std::string baseline_text(const BaselineResult& baseline, double value,
                          const SweepObjective& objective, std::string_view subject) {
  if (!baseline.value) return "no result (trial 0)";
  const double lead = (*baseline.value - value) * (objective.mode == Mode::kMin ? 1 : -1);
  const std::string share =
      *baseline.value == 0 ? "" : fmt::format(" ({:.3g}%)", 100 * std::abs(lead / *baseline.value));
  return fmt::format("{} {} (trial 0{}); {} is {}", objective.metric, number_text(*baseline.value),
                     baseline.is_whole ? "" : ", not fully trained", subject,
                     lead == 0 ? "level with it"
                               : fmt::format("{} by {:.3g}{}", lead > 0 ? "ahead" : "behind",
                                             std::abs(lead), share));
}

std::string best_text(const RankedTrial& best, const SweepObjective& objective,
                      const SweepFolder& folder) {
  std::string text =
      fmt::format("Best: trial {}, {} {}\n  metrics  {}\n", best.trial, best.cadence.unit(),
                  best.reached, metrics_text(best.metrics, objective.metric));
  if (best.repeats) text += repeats_line(*best.repeats, objective.metric);
  if (best.baseline) {
    const double value = (best.repeats ? best.repeats->mean : best.metrics).at(objective.metric);
    text += fmt::format("  baseline {}\n", best.is_baseline
                                               ? "this is it"
                                               : baseline_text(*best.baseline, value, objective));
  }
  if (!best.config.empty()) text += fmt::format("  config   {}\n", config_text(best.config));
  if (!best.ancestry.empty()) text += schedule_lines(best.ancestry, best.cadence);
  if (!best.notes.empty()) text += fmt::format("  notes    {}\n", config_text(best.notes));
  const Path output = folder.output(best.trial);
  const bool has_output = std::filesystem::exists(output);
  if (const auto weights = best.weights(folder)) {
    const std::string key = best.measured(folder).key;
    text += fmt::format("  weights  {}{}\n", path_text(*weights),
                        key.empty() || key == "." ? "" : ", under " + key);
  } else if (best.checkpoint) {
    const Path files = folder.checkpoint(best.checkpoint->id);
    const bool single = best.checkpoint->files.size() == 1;
    text += fmt::format("  files    {}\n",
                        path_text(single ? files / best.checkpoint->files[0].name : files));
  } else {
    text += has_output ? "  weights  none were kept that are known to be this epoch's\n"
                       : "  weights  none were kept\n";
  }
  return has_output ? text + fmt::format("  output   {}\n", path_text(output)) : text;
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) tell_user("rung: " + note);
}

void print_csv(const std::string& csv) {
  struct stat output{};
  const bool to_file = ::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
  fmt::print("{}", to_file ? csv : printable(csv));
}

}  // namespace rung::cli
