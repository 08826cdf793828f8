#include "cli/render/sweep_text.h"

#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/console.h"
#include "base/text.h"
#include "storage/catalog/trial_query.h"

namespace rung::cli {

std::string number_text(double value) { return fmt::format("{:.5g}", value); }

std::string value_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{:.4g}", value.get<double>());
  return shortened(value.is_string() ? value.get<std::string>() : to_text(value), 60);
}

std::string config_text(const Json& config) {
  std::vector<std::string> settings;
  const Json leaves = flattened(config);
  for (const auto& [name, value] : leaves.items())
    settings.push_back(name + '=' + value_text(value));
  return fmt::format("{}", fmt::join(settings, " "));
}

std::string metrics_text(const Metrics& metrics, const std::string& first) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics) {
    parts.insert(name == first ? parts.begin() : parts.end(), name + ' ' + number_text(value));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string states_text(const std::map<TrialState, std::int64_t>& counts) {
  std::vector<std::string> parts;
  for (const auto& [state, count] : counts) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(state)));
  }
  return parts.empty() ? "none started" : fmt::format("{}", fmt::join(parts, ", "));
}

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

std::string best_text(const RankedTrial& best, const SweepObjective& objective,
                      const SweepFolder& folder) {
  std::string text = fmt::format("Best: trial {}, epoch {}\n  metrics  {}\n", best.trial,
                                 best.epoch, metrics_text(best.metrics, objective.metric));
  if (!best.config.empty()) text += fmt::format("  config   {}\n", config_text(best.config));
  const Path output = folder.output(best.trial);
  const bool has_output = std::filesystem::exists(output);
  if (const auto weights = best.weights(folder)) {
    text += fmt::format("  weights  {}\n", path_text(*weights));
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
