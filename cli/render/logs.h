#pragma once

#include "storage/catalog/catalog.h"

// What trials printed. None of these holds more than a block of a log in memory.

namespace rung::cli {

// Returns once the trial exists, or never will in this run.
void await_trial(Catalog& catalog, const SweepFolder& folder, TrialId trial);

// With `follow`, it goes on until the trial or the sweep ends.
void print_logs(Catalog& catalog, const SweepFolder& folder, TrialId trial, bool follow);
void print_logs_json(const Catalog& catalog, const SweepFolder& folder, TrialId trial);

}  // namespace rung::cli
