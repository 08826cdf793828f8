#include "storage/catalog/records.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/json.h"
#include "base/text.h"

namespace rung {
namespace {

using Names = std::vector<std::string_view>;

const Names& names(Mode /*tag*/) {
  static const Names all = {"min", "max"};
  return all;
}

const Names& names(SweepState /*tag*/) {
  static const Names all = {"running", "finished", "limited", "interrupted", "failed"};
  return all;
}

const Names& names(TrialState /*tag*/) {
  static const Names all = {"pending", "running", "paused", "stopped", "completed", "failed"};
  return all;
}

const Names& names(StopReason /*tag*/) {
  static const Names all = {"", "sweep_ended", "ranked", "patience", "requested"};
  return all;
}

const Names& names(Cause /*tag*/) {
  static const Names all = {"finished",    "error",         "crash",       "timeout",
                            "worker_lost", "preempted",     "interrupted", "damaged_checkpoint",
                            "storage",     "out_of_memory", "gpu_fault"};
  return all;
}

const Names& names(Bottleneck /*tag*/) {
  static const Names all = {
      "",           "cpus",       "resources",       "concurrent",  "measuring",
      "throughput", "gpu_memory", "other_processes", "host_memory", "trial_alone",
      "exclusive"};
  return all;
}

template <typename Enum>
std::string_view name_in_table(Enum value) {
  return names(value).at(static_cast<std::size_t>(value));
}

}  // namespace

std::string_view name_of(Mode mode) { return name_in_table(mode); }
std::string_view name_of(SweepState state) { return name_in_table(state); }
std::string_view name_of(TrialState state) { return name_in_table(state); }
std::string_view name_of(StopReason reason) { return name_in_table(reason); }
std::string_view name_of(Cause cause) { return name_in_table(cause); }
std::string_view name_of(Bottleneck bottleneck) { return name_in_table(bottleneck); }

template <typename Enum>
Enum from_name(std::string_view name) {
  const Names& all = names(Enum{});
  const auto found = std::ranges::find(all, name);
  if (found == all.end())
    throw Error("the catalog is damaged: it holds the unknown word '{}'.", name);
  return static_cast<Enum>(found - all.begin());
}

template Mode from_name(std::string_view);
template SweepState from_name(std::string_view);
template TrialState from_name(std::string_view);
template StopReason from_name(std::string_view);
template Cause from_name(std::string_view);
template Bottleneck from_name(std::string_view);

Json to_json(const Metrics& metrics) {
  Json::object_t json;
  for (const auto& [name, value] : metrics) json.emplace_back(name, number_to_json(value));
  return json;
}

Json to_json(const std::vector<FileRecord>& files) {
  Json json = Json::array();
  for (const FileRecord& file : files) {
    Json& entry = json.emplace_back();
    entry["name"] = file.name;
    entry["size"] = file.size;
    entry["xxh3"] = fmt::format("{:016x}", file.checksum);
  }
  return json;
}

std::string trained_text(const SweepProgress& progress, const Cadence& cadence) {
  return counted(cadence.in_steps() ? progress.steps : progress.epochs, cadence.unit());
}

Json to_json(const Score& score) {
  Json numbers = Json::array({score.excess});
  for (const double loss : score.losses) numbers.push_back(number_to_json(loss));
  return numbers;
}

Score score_from_json(const Json& json) {
  Score score({}, json.at(0));
  for (std::size_t i = 1; i < json.size(); ++i) score.losses.push_back(number_from_json(json[i]));
  return score;
}

Metrics metrics_from_json(const Json& json) {
  Metrics metrics;
  for (const auto& [name, value] : json.items()) metrics[name] = number_from_json(value);
  return metrics;
}

std::vector<FileRecord> files_from_json(const Json& json) {
  std::vector<FileRecord> files;
  for (const Json& file : json) {
    files.push_back({.name = file.at("name"),
                     .size = file.at("size"),
                     .checksum = std::stoull(file.at("xxh3").get<std::string>(), nullptr, 16)});
  }
  return files;
}

}  // namespace rung
