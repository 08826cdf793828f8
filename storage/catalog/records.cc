#include "storage/catalog/records.h"

#include "base/json.h"
#include "base/lists.h"
#include "base/text.h"

namespace rung {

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

Json to_json(const ChangeRecord& change) {
  return {{"time", change.time}, {"text", change.text}, {"trials", change.trials}};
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
  return transformed(json, [](const Json& file) {
    return FileRecord{.name = file.at("name"),
                      .size = file.at("size"),
                      .checksum = std::stoull(file.at("xxh3").get<std::string>(), nullptr, 16)};
  });
}

}  // namespace rung
