#include "worker/script/metrics_file.h"

#include <fmt/ranges.h>
#include <glob.h>
#include <sys/mman.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/clock.h"
#include "base/text.h"
#include "script/output_metrics.h"
#include "tables/csv_reader.h"
#include "worker/script/tensorboard_scalars.h"

namespace rung {
namespace {

constexpr double kLongestWaitForCalm = 1;

bool is_event_file(const Path& path) {
  return path.filename().string().find("tfevents") != std::string::npos;
}

std::vector<Metrics> csv_rows(const Path& path) {
  std::vector<Metrics> rows;
  for (CsvReader table(path); table.next();) {
    Metrics& row = rows.emplace_back();
    for (std::size_t column = 0; column < table.header().size(); ++column) {
      const auto value = table.try_number(column);
      if (value && !table.header()[column].empty()) row[table.header()[column]] = *value;
    }
  }
  return rows;
}

std::vector<Metrics> text_rows(const Path& path, bool ended) {
  std::string text = read_file(path);
  if (!ended) text.erase(text.rfind('\n') + 1);
  if (path.extension() == ".csv" || path.extension() == ".tsv") {
    if (ended) return csv_rows(path);
    const Descriptor whole_lines(::memfd_create("metrics", MFD_CLOEXEC));
    write_all(whole_lines, text, path);
    return csv_rows(fmt::format("/proc/self/fd/{}", whole_lines.get()));
  }
  std::vector<Metrics> rows;
  std::istringstream lines(decode_text(std::move(text)));
  for (std::string line; std::getline(lines, line);) rows.push_back(metrics_in_json(line));
  return rows;
}

std::vector<Metrics> rows_of(const std::vector<Path>& files, const std::string& metric,
                             bool ended) {
  std::set<std::string> sources;
  std::vector<Metrics> rows;
  std::map<std::int64_t, Metrics> steps;
  for (const Path& path : files) {
    if (is_event_file(path)) {
      std::map<std::int64_t, Metrics> own;
      read_tensorboard_scalars(read_file(path), own);
      for (auto& [step, metrics] : own) {
        if (metrics.contains(metric)) sources.insert(path.parent_path().filename());
        steps[step].merge(metrics);
      }
    } else {
      std::ranges::move(text_rows(path, ended), std::back_inserter(rows));
    }
  }
  if (sources.size() > 1) {
    throw Error("the TensorBoard folders {} each have a {}; name one of them in `metrics`.",
                fmt::join(sources, " and "), metric);
  }
  for (auto& [step, metrics] : steps) rows.push_back(std::move(metrics));
  return rows;
}

}  // namespace

MetricsFile::MetricsFile(const Path& folder, const Path& pattern, std::string metric)
    : folder_(folder), pattern_(pattern), metric_(std::move(metric)) {}

std::vector<Path> paths_matching(const Path& folder, const Path& wildcards) {
  std::string pattern;
  for (const char c : folder.string())
    pattern += std::string_view("*?[\\").find(c) == std::string_view::npos ? std::string(1, c)
                                                                           : std::string{'\\', c};
  glob_t matches{};
  ::glob((pattern + '/' + wildcards.string()).c_str(), 0, nullptr, &matches);
  std::vector<Path> found(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return found;
}

std::vector<Path> MetricsFile::find_files() const {
  std::vector<Path> files;
  std::error_code gone;
  for (const Path& path : paths_matching(folder_, pattern_)) {
    if (std::filesystem::is_regular_file(path, gone)) files.push_back(path);
    for (std::filesystem::recursive_directory_iterator entry(path, gone), end;
         !gone && entry != end; entry.increment(gone)) {
      if (is_event_file(*entry)) files.push_back(*entry);
    }
  }
  std::ranges::sort(files);
  return files;
}

void MetricsFile::refresh(bool ended) {
  const std::vector<Path> files = find_files();
  std::string state;
  std::error_code gone;
  for (const Path& path : files)
    state += fmt::format("{} {};", path.string(), std::filesystem::file_size(path, gone));
  // An epoch's metrics may be written one by one, so files are read once they have stood still.
  const bool calm = std::exchange(state_seen_, state) == state ||
                    monotonic_seconds() - read_at_ > kLongestWaitForCalm;
  if (!ended && (state == state_read_ || !calm)) {
    if (state == state_read_) read_at_ = monotonic_seconds();
    return;
  }
  state_read_ = state;
  read_at_ = monotonic_seconds();
  std::vector<Metrics> rows;
  try {
    rows = rows_of(files, metric_, ended);
  } catch (const InputError&) {
    if (ended) throw;
  }
  std::set<std::string> names;
  for (const Metrics& row : rows) {
    for (const auto& [name, value] : row) names.insert(name);
  }
  names_.assign(names.begin(), names.end());
  std::erase_if(rows, [this](const Metrics& row) { return !row.contains(metric_); });
  for (std::size_t i = epochs_.size(); i < rows.size(); ++i) epochs_.push_back(std::move(rows[i]));
}

std::string MetricsFile::no_metric_error() const {
  if (find_files().empty()) {
    return fmt::format(
        "the script wrote no {}; `metrics` is a path from its working folder, and may hold *.",
        pattern_.string());
  }
  return fmt::format("{} holds no {}; {}", pattern_.string(), metric_,
                     suggestion(metric_, {names_.begin(), names_.end()}));
}

}  // namespace rung
