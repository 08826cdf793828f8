#pragma once

#include "scheduler/launch/launcher.h"

// The code that invited workers are given.

namespace rung {

inline constexpr std::uint64_t kMostSnapshotBytes = 100 << 20;
inline constexpr std::size_t kMostSnapshotFiles = 10'000;

// Throws FieldError where `keep_code` would throw InputError, if the sweep has `code` or takes
// invited workers.
void check_code(const Field& root, const SweepSpec& spec, const SweepSettings& settings,
                const WorkerSupply& workers);

// Copies the code into the sweep folder's code/, unless that has the very same already, and returns
// the snapshot's name there. Durable on return.
//
// The code is what `code` names, or else the files in the sweep file's folder that git tracks, and
// those untracked ones that trials seem to need; `notify` is told of the others. Sweep folders and
// invitations are never part of it, nor the sweep's data if that would not fit. Throws InputError
// if the rest is past the limits.
std::string keep_code(const SweepFolder& folder, const SweepSpec& spec,
                      const SweepSettings& settings,
                      const std::function<void(const std::string&)>& notify);

}  // namespace rung
