#include "script/runner/metrics_file.h"

#include <fmt/ranges.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/json.h"
#include "base/lists.h"
#include "base/text.h"
#include "data/tables/csv_reader.h"
#include "script/runner/tensorboard_scalars.h"

namespace rung {
namespace {

constexpr std::uint64_t kLargestDiscoveredFile = 16 << 20;

bool is_event_file(const Path& path) {
  return path.filename().string().find("tfevents") != std::string::npos;
}

std::vector<Metrics> csv_rows(std::string_view text, const Path& path) {
  const Descriptor copy(::memfd_create("metrics", MFD_CLOEXEC));
  write_all(copy, text, path);
  std::vector<Metrics> rows;
  CsvReader table(fmt::format("/proc/self/fd/{}", copy.get()));
  for (std::int64_t line = -1; line != table.line();) {
    line = table.line();
    try {
      if (!table.next()) break;
      Metrics& row = rows.emplace_back();
      for (std::size_t column = 0; column < table.header().size(); ++column) {
        const auto value = table.try_number(column);
        if (value && !table.header()[column].empty()) row[table.header()[column]] = *value;
      }
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): the other rows still count.
    }
  }
  return rows;
}

std::vector<Metrics> rows_in(const Path& path, bool is_whole) {
  std::string text = decode_text(read_file(path));
  const Json whole = Json::parse(text, nullptr, false);
  std::vector<Metrics> rows;
  if (whole.is_structured()) {
    for (const Json& row : whole.is_array() ? whole : Json::array({whole}))
      rows.push_back(metrics_in_json(row.dump()));
    return rows;
  }
  if (!is_whole) text.erase(text.rfind('\n') + 1);
  if (!text.starts_with('{') && text.find("\n{") == std::string::npos)
    return text.empty() ? rows : csv_rows(text, path);
  return transformed(split_at(text, '\n'), metrics_in_json);
}

// What tells a row from another. A file that is written anew may gain columns, or round them.
std::string mark_of(const Metrics& row, const std::string& metric) {
  std::string mark;
  for (const std::string& name : {metric, std::string("epoch"), std::string("step")}) {
    if (row.contains(name)) mark += fmt::format("{:.6g} ", row.at(name));
  }
  return mark;
}

std::string version_of(const Path& path) {
  std::error_code gone;
  return fmt::format("{} {};", std::filesystem::file_size(path, gone),
                     std::filesystem::last_write_time(path, gone).time_since_epoch().count());
}

}  // namespace

MetricsFile::MetricsFile(Path folder, Path pattern, std::vector<std::string> wanted)
    : folder_(std::move(folder)), pattern_(std::move(pattern)), wanted_(std::move(wanted)) {}

std::vector<Path> MetricsFile::find_files() const {
  if (pattern_.empty()) return discovered_.empty() ? std::vector<Path>() : std::vector{discovered_};
  std::vector<Path> files;
  std::error_code gone;
  for (const Path& path : paths_matching(folder_, pattern_.native())) {
    if (std::filesystem::is_regular_file(path, gone)) files.push_back(path);
    for (std::filesystem::recursive_directory_iterator entry(path, gone), end;
         !gone && entry != end; entry.increment(gone)) {
      if (is_event_file(*entry)) files.push_back(*entry);
    }
  }
  // So that epoch10.json comes after epoch9.json.
  std::ranges::sort(
      files, [](const Path& a, const Path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

void MetricsFile::discover(const std::vector<Path>& written) {
  for (const Path& path : written) {
    const Path ending = path.extension();
    std::error_code gone;
    if (!discovered_.empty()) return;
    if (ending != ".csv" && ending != ".tsv" && ending != ".jsonl" && !is_event_file(path))
      continue;
    if (std::filesystem::file_size(path, gone) > kLargestDiscoveredFile) continue;
    read(path, false);
    if (!shown_.empty()) discovered_ = path;
  }
}

void MetricsFile::refresh(bool is_whole) {
  for (const Path& file : find_files()) read(file, is_whole);
}

// Writers in other folders may give each step more metrics.
std::vector<Metrics> MetricsFile::tensorboard_rows(const Path& file) const {
  std::map<std::int64_t, Metrics> steps;
  std::set<std::string> sources;
  for (const Path& path : pattern_.empty() ? std::vector{file} : find_files()) {
    if (!is_event_file(path)) continue;
    std::map<std::int64_t, Metrics> own;
    read_tensorboard_scalars(read_file(path), own);
    for (auto& [step, metrics] : own) {
      if (metrics.contains(wanted_[0])) sources.insert(path.parent_path().filename());
      steps[step].merge(metrics);
    }
  }
  if (sources.size() > 1) {
    throw Error("the TensorBoard folders {} each have a {}; name one of them in `metrics`.",
                fmt::join(sources, " and "), wanted_[0]);
  }
  return transformed(steps, [](auto& step) { return std::move(step.second); });
}

void MetricsFile::read(const Path& file, bool is_whole) {
  const std::string version = version_of(file) + (is_whole ? "whole" : "");
  if (std::exchange(versions_[file], version) == version) return;
  std::vector<Metrics> rows;
  try {
    rows = is_event_file(file) ? tensorboard_rows(file) : rows_in(file, is_whole);
  } catch (const InputError&) {
    return;  // It has just gone, or is half written.
  }
  std::vector<Metrics> values;
  bool goes_on = false;
  for (Metrics& row : rows) {
    for (const auto& [name, value] : row) names_.insert(name);
    add_wanted_names(row, wanted_);
    const auto is_usual = [&](const auto& entry) { return values.back().contains(entry.first); };
    if (row.contains(wanted_[0])) {
      values.push_back(std::move(row));
      goes_on = false;
    } else if (!values.empty() && !row.empty() && std::ranges::all_of(row, is_usual)) {
      goes_on = true;
    }
  }
  if (values.empty()) return;  // It may be about to be written anew.
  goes_on_ = goes_on;
  auto marks = transformed(values, [this](const Metrics& row) { return mark_of(row, wanted_[0]); });
  std::vector<std::string>& before = rows_[is_event_file(file) ? Path() : file];
  const std::string place = file.lexically_relative(folder_);
  for (auto at = std::ranges::mismatch(marks, before).in1 - marks.begin(); at < std::ssize(marks);
       ++at) {
    const double value = values[at].at(wanted_[0]);
    shown_.push_back({values[at], Shown::Source::kFile,
                      fmt::format("{}: {}={}", place, wanted_[0], value), tolerance_of(value)});
  }
  before = std::move(marks);
}

std::string MetricsFile::no_metric_error() const {
  if (find_files().empty()) {
    return fmt::format(
        "the script wrote no {}; `metrics` is a path from its working folder, and may hold *.",
        pattern_.string());
  }
  if (names_.empty()) {
    return fmt::format("{} holds no numbers; it must be CSV with a header, JSON or TensorBoard's.",
                       pattern_.string());
  }
  return fmt::format("{} holds no {}; {}", pattern_.string(), wanted_[0],
                     suggestion(wanted_[0], {names_.begin(), names_.end()}));
}

}  // namespace rung
