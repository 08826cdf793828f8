#pragma once

#include "base/notice.h"
#include "proto/scheduler.pb.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// What the user is told of a worker's GPUs as it joins: which there are and how trials will share
// them, or why trials stay on the CPU. `are_given` says whether its ranks get any.
std::vector<Notice> gpu_notices(const SweepSpec::Resources& resources, const v1::Hello& hello,
                                const v1::Ready& ready, bool are_given);

}  // namespace rung
