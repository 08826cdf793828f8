#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/status.h"

// How far a sweep has to go, in words. Not yet safe for a terminal.

namespace rung::cli {

// "32 trials", "32 configurations, each up to 5 times", "a population of 8".
std::string size_text(const SweepSpec& spec);
// "maximise val_accuracy and minimise parameters, with latency_ms <= 5".
std::string aim_text(const Criteria& criteria);
// "Learning from 64 trials of runs/old".
std::string precedents_text(const std::vector<PrecedentRecord>& precedents);

// Before it runs.
std::string cost_text(const SweepSpec& spec);
std::string status_text(const Catalog& catalog, const SweepFolder& folder,
                        const SweepStatus& status);

// What a sweep that has ended says of its ranges and its length, with the commands that follow it.
std::string advice_text(const Catalog& catalog, const SweepFolder& folder);

}  // namespace rung::cli
