#pragma once

#include "storage/catalog/ranking.h"
#include "storage/catalog/status.h"

// Sweeps in words, for people. Nothing here is safe for a terminal until it has been through
// printable() or a Table.

namespace rung::cli {

std::string number_text(double value);
std::string value_text(const Json& value);
// "lr=0.001 optimizer.type=adam".
std::string config_text(const Json& config);
// "val_loss 0.31, val_accuracy 0.9", with `first` first.
std::string metrics_text(const Metrics& metrics, const std::string& first);
// "3 completed, 29 stopped".
std::string states_text(const std::map<TrialState, std::int64_t>& counts);
// "7 of 32 trials", or with repeats "7 of 32 configurations, in 19 trials".
std::string started_text(const Catalog& catalog);
// "0.105 ± 0.012", or for a single result only the first.
std::string mean_text(const RepeatSummary& repeats, const std::string& metric);
// "EPOCH" or "STEP".
std::string unit_heading(const Cadence& cadence);
std::string_view bottleneck_text(Bottleneck bottleneck);
// "GPU 0 on node7 (NVIDIA H100): 4 trials under MPS; no more fit in the GPU's memory".
std::string device_text(const DeviceRecord& device);
// "4711: pending (Resources)".
std::string job_text(const JobRecord& job);
// Relative to the working directory if it lies below it.
std::string path_text(const Path& path);
// As path_text, quoted for a shell.
std::string path_argument(const Path& path);

// Several lines: the trial, its metrics, its configuration and its weights file.
std::string best_text(const RankedTrial& best, const SweepObjective& objective,
                      const SweepFolder& folder);

void print_notes(const std::vector<std::string>& notes);
// Exactly to a file. A pipe may well end at a terminal, so it gets control characters spelt out.
void print_csv(const std::string& csv);

// "val_loss 0.31 (trial 0); this is ahead by 0.02 (6.45%)", of a result with that value.
std::string baseline_text(const BaselineResult& baseline, double value,
                          const SweepObjective& objective, std::string_view subject = "this");

}  // namespace rung::cli
