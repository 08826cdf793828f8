#include "storage/checkpoints/retention.h"

#include <algorithm>
#include <array>

namespace rung {
namespace {

bool is_named_like_weights(const Path& name) {
  constexpr std::array kEndings = {".safetensors", ".pt", ".pth", ".ckpt", ".bin"};
  constexpr std::array kOtherState = {"state.", "optim", "scheduler", "rng", "training_args"};
  const std::string file = name.filename();
  return std::ranges::count(kEndings, name.extension().string()) > 0 &&
         std::ranges::none_of(kOtherState,
                              [&](const char* start) { return file.starts_with(start); });
}

}  // namespace

const FileRecord* CheckpointRecord::weights() const {
  const auto found = std::ranges::find(files, kWeightsFile, &FileRecord::name);
  return found == files.end() ? nullptr : &*found;
}

const FileRecord* CheckpointRecord::model_file() const {
  if (weights() != nullptr) return weights();
  const auto is_likely = [](const FileRecord& file) { return is_named_like_weights(file.name); };
  return std::ranges::count_if(files, is_likely) == 1 ? &*std::ranges::find_if(files, is_likely)
                                                      : nullptr;
}

std::uint64_t CheckpointRecord::bytes() const {
  std::uint64_t total = 0;
  for (const FileRecord& file : files) total += file.size;
  return total;
}

std::vector<CheckpointId> apply_retention(std::vector<CheckpointRecord>& checkpoints,
                                          const std::vector<SweepObjective>& objectives) {
  if (checkpoints.empty()) return {};
  std::vector<CheckpointId> kept = {checkpoints.back().id}, dropped;
  for (const SweepObjective& objective : objectives) {
    if (const auto* best = Ranker(objective).best_of(checkpoints)) kept.push_back(best->id);
  }
  std::erase_if(checkpoints, [&](const CheckpointRecord& checkpoint) {
    if (std::ranges::count(kept, checkpoint.id) > 0) return false;
    dropped.push_back(checkpoint.id);
    return true;
  });
  return dropped;
}

}  // namespace rung
