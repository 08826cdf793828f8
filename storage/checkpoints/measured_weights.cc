#include "storage/checkpoints/measured_weights.h"

#include <algorithm>
#include <array>

#include "base/json.h"

namespace rung {

MeasuredWeights MeasuredWeights::of(const CheckpointRecord& checkpoint, const Path& folder) {
  const auto has = [&](const std::string& name) {
    return std::ranges::count(checkpoint.files, name, &FileRecord::name) > 0;
  };
  if (!has(kMeasuredFile)) return {checkpoint.model_file() ? checkpoint.model_file()->name : ""};
  try {
    const Json note = Json::parse(read_file(folder / kMeasuredFile));
    if (has(note.at("file"))) return {note.at("file"), note.at("key"), note.at("one_of_several")};
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it has just been replaced.
  }
  return {};
}

void MeasuredWeights::write(const Path& folder) const {
  const Json note = {{"file", file}, {"key", key}, {"one_of_several", is_one_of_several}};
  write_file(folder / kMeasuredFile, to_text(note, 2) + '\n');
}

bool is_for_from_pretrained(const Path& weights) {
  constexpr std::array kStarts = {"model.safetensors", "model-0", "pytorch_model", "adapter_model",
                                  "diffusion_pytorch_model"};
  const std::string name = weights.filename();
  const auto is_beside = [&](const char* config) { return exists(weights.parent_path() / config); };
  return std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); }) &&
         (is_beside("config.json") || is_beside("adapter_config.json"));
}

}  // namespace rung
