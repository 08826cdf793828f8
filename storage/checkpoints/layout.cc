#include "storage/checkpoints/layout.h"

#include <fmt/format.h>

#include <charconv>

namespace rung {
namespace {

std::string folder_name(CheckpointId id) {
  return fmt::format("{:06}-{}", id.epoch, id.attempt.number);
}

}  // namespace

SweepFolder::SweepFolder(const Path& root)
    : root_(
          std::filesystem::weakly_canonical(std::filesystem::absolute(root.empty() ? "." : root))) {
  if (!root_.has_filename()) root_ = root_.parent_path();
}

Path SweepFolder::trial(TrialId id) const { return trials() / fmt::format("{:06}", id); }

Path SweepFolder::in_trial(TrialId id, std::string_view name) const {
  return fmt::format("{}/trials/{:06}/{}", root_.native(), id, name);
}

Path SweepFolder::log(AttemptId attempt, int rank) const {
  return logs(attempt.trial) / fmt::format("attempt-{}-rank-{}.log", attempt.number, rank);
}

Path SweepFolder::checkpoint(CheckpointId id) const {
  return in_trial(id.attempt.trial, "checkpoints/" + folder_name(id));
}

std::optional<CheckpointId> SweepFolder::identify(TrialId trial, const Path& entry) const {
  const std::string name = entry.filename();
  const char* const end = name.data() + name.size();
  CheckpointId id{.attempt = {.trial = trial}};
  const char* dash = std::from_chars(name.data(), end, id.epoch).ptr;
  if (dash == end) return std::nullopt;
  std::from_chars(dash + 1, end, id.attempt.number);
  if (name != folder_name(id) && name != folder_name(id) + kStagingSuffix) return std::nullopt;
  return id;
}

}  // namespace rung
