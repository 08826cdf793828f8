#pragma once

#include "scheduler/control/checkpoint_keeper.h"
#include "scheduler/control/notice_queue.h"

namespace rung {

void enforce_keep_trials(const SweepSpec& spec, CheckpointKeeper& keeper);
// Tells the user if what may be pruned is not enough.
void enforce_max_size(const SweepSpec& spec, CheckpointKeeper& keeper, NoticeQueue& notices);

// About how much the sweep's checkpoints will grow from the `held` bytes, if each has that `size`.
std::uint64_t checkpoint_bytes_to_come(const SweepSpec& spec, const Catalog& catalog,
                                       std::uint64_t size, std::uint64_t held);

}  // namespace rung
