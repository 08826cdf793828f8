#include "storage/checkpoints/retention.h"

#include <algorithm>
#include <array>

namespace rung {
namespace {

bool is_named_like_weights(const Path& name) {
  constexpr std::array kEndings = {".safetensors", ".pt", ".pth", ".ckpt", ".bin"};
  constexpr std::array kOtherState = {"state.", "optim",   "scheduler",    "rng",
                                      "scaler", "sampler", "training_args"};
  const std::string file = name.filename();
  const Path plain = name.extension() == ".tar" ? name.stem() : name;
  return std::ranges::count(kEndings, plain.extension().string()) > 0 &&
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
  // A sharded model's weights are a folder, all of which is read by way of this file.
  const auto sharded = std::ranges::find(files, "weights/__0.metadata", &FileRecord::name);
  if (sharded != files.end()) return &*sharded;
  const auto is_likely = [](const FileRecord& file) { return is_named_like_weights(file.name); };
  return std::ranges::count_if(files, is_likely) == 1 ? &*std::ranges::find_if(files, is_likely)
                                                      : nullptr;
}

std::uint64_t CheckpointRecord::bytes() const {
  std::uint64_t total = 0;
  for (const FileRecord& file : files) total += file.size;
  return total;
}

bool is_a_best(const CheckpointRecord& checkpoint, const std::vector<CheckpointRecord>& checkpoints,
               const Criteria& criteria) {
  return std::ranges::any_of(criteria.indexed(), [&](const SweepObjective& objective) {
    return Ranker(criteria, objective).best_of(checkpoints) == &checkpoint;
  });
}

std::vector<CheckpointId> apply_retention(std::vector<CheckpointRecord>& checkpoints,
                                          const Criteria& criteria,
                                          const std::vector<int>& pinned) {
  std::vector<CheckpointId> dropped;
  for (const CheckpointRecord& checkpoint : checkpoints) {
    const bool stays = &checkpoint == &checkpoints.back() ||
                       std::ranges::count(pinned, checkpoint.id.epoch) > 0 ||
                       is_a_best(checkpoint, checkpoints, criteria);
    if (!stays) dropped.push_back(checkpoint.id);
  }
  std::erase_if(checkpoints, [&](const CheckpointRecord& checkpoint) {
    return std::ranges::count(dropped, checkpoint.id) > 0;
  });
  return dropped;
}

}  // namespace rung
