#pragma once

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// About how much the sweep's checkpoints will grow from the `held` bytes, if each has that `size`.
std::uint64_t checkpoint_bytes_to_come(const SweepSpec& spec, const Catalog& catalog,
                                       std::uint64_t size, std::uint64_t held);

}  // namespace rung
