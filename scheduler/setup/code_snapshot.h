#pragma once

#include "scheduler/launch/launcher.h"

// The code that invited workers are given.

namespace rung {

inline constexpr std::uint64_t kMostSnapshotBytes = 100 << 20;
inline constexpr std::size_t kMostSnapshotFiles = 10'000;

// The files that `code` names, or else those in the sweep file's folder that git does not ignore,
// sorted. Sweep folders and invitations are never among them, nor the sweep's data if that would
// not fit. Throws InputError if the rest is past the limits.
std::vector<std::string> list_code(const SweepSpec& spec, const SweepSettings& settings);

// Throws FieldError where `list_code` would throw, if the sweep has `code` or takes invited
// workers.
void check_code(const Field& root, const SweepSpec& spec, const SweepSettings& settings,
                const WorkerSupply& workers);

// Copies those files into the sweep folder's code/, unless that has the very same already, and
// returns the snapshot's name there. Durable on return.
std::string keep_code(const SweepFolder& folder, const SweepSpec& spec,
                      const SweepSettings& settings);

}  // namespace rung
