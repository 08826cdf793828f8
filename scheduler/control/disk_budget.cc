#include "scheduler/control/disk_budget.h"

#include <algorithm>

#include "base/text.h"

namespace rung {

void enforce_keep_trials(const SweepSpec& spec, CheckpointKeeper& keeper) {
  if (!spec.keep_trials) return;
  for (const TrialId trial : keeper.surplus(*spec.keep_trials)) keeper.prune(trial);
}

void enforce_max_size(const SweepSpec& spec, CheckpointKeeper& keeper, NoticeQueue& notices) {
  const std::optional<std::uint64_t> most = spec.max_checkpoint_bytes;
  if (!most || keeper.shrink_to(*most)) return;
  notices.add_once(
      "max_size",
      fmt::format("the checkpoints of the best trial and of those still training take {}, which is "
                  "over checkpoints.max_size ({}); they are kept all the same",
                  format_bytes(keeper.bytes()), format_bytes(*most)));
}

std::uint64_t checkpoint_bytes_to_come(const SweepSpec& spec, const Catalog& catalog,
                                       std::uint64_t size, std::uint64_t held) {
  auto trials = static_cast<double>(catalog.settings().trials);
  if (spec.keep_trials) trials = std::min(trials, static_cast<double>(*spec.keep_trials + 1));
  if (!spec.drops_repeats) trials *= spec.criteria.repeats.value_or(1);
  // One that trains past its first epoch may keep its best beside its latest.
  const std::vector<int>& milestones = spec.policy->milestones();
  const double long_ones = milestones.front() > 1  ? trials
                           : milestones.size() > 1 ? spec.policy->expected_to_pass(0, trials)
                                                   : 0;
  double bytes = (trials + (spec.criteria.by_last ? 0 : long_ones)) * static_cast<double>(size);
  bytes = std::min(bytes, static_cast<double>(spec.max_checkpoint_bytes.value_or(INT64_MAX)));
  return static_cast<std::uint64_t>(std::max(0.0, bytes - static_cast<double>(held)));
}

}  // namespace rung
