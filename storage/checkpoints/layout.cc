#include "storage/checkpoints/layout.h"

#include <fmt/format.h>

#include <charconv>

namespace rung {

SweepFolder::SweepFolder(const Path& root)
    : root_(
          std::filesystem::weakly_canonical(std::filesystem::absolute(root.empty() ? "." : root))) {
  if (!root_.has_filename()) root_ = root_.parent_path();
}

Path SweepFolder::trial(TrialId id) const { return trials() / fmt::format("{:06}", id); }

Path SweepFolder::log(AttemptId attempt, int rank) const {
  return logs(attempt.trial) / fmt::format("attempt-{}-rank-{}.log", attempt.number, rank);
}

Path SweepFolder::checkpoint(CheckpointId id) const {
  return checkpoints(id.attempt.trial) / fmt::format("{:06}-{}", id.epoch, id.attempt.number);
}

std::optional<CheckpointId> SweepFolder::identify(TrialId trial, const Path& entry) const {
  const std::string name = entry.filename();
  const char* const end = name.data() + name.size();
  CheckpointId id{.attempt = {.trial = trial}};
  const char* dash = std::from_chars(name.data(), end, id.epoch).ptr;
  if (dash == end) return std::nullopt;
  std::from_chars(dash + 1, end, id.attempt.number);
  if (name != checkpoint(id).filename() && name != staging(id).filename()) return std::nullopt;
  return id;
}

}  // namespace rung
