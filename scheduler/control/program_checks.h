#pragma once

#include <optional>

#include "scheduler/spec/sweep_spec.h"

// Signs in a sweep's results that the user's program does not do what the sweep needs. Each gives a
// message for the user, or nothing.

namespace rung {

// For a trial that has just reported `epoch`, its first after a pause: that its metric got so much
// worse that it has probably lost some state.
std::optional<std::string> jump_on_resume(const SweepSpec& spec, const Catalog& catalog,
                                          TrialId trial, int epoch);

// For a trial whose attempt has ended well: that PBT could not breed from it.
std::optional<std::string> nothing_to_breed_from(const SweepSpec& spec, const Catalog& catalog,
                                                 const TrialRecord& trial);

// For a trial that has run to its end: that a rerun cannot show how much is chance, since the
// script fixes its own seed.
std::optional<std::string> identical_repeats(const SweepSpec& spec, const Catalog& catalog,
                                             TrialId trial);

}  // namespace rung
