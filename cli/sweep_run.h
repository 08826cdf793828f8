#pragma once

#include "cli/command.h"
#include "scheduler/service/scheduler.h"
#include "scheduler/setup/new_sweep.h"

// What `run`, `resume` and `check` have in common.

namespace rung::cli {

// The options that say where workers come from.
struct WorkerArguments {
  std::optional<std::int64_t> cpus;
  std::optional<std::string> listen;

  void define(Command& command);
  // Throws InputError for a value out of range, or an address that cannot be listened on.
  WorkerSupply supply() const;
};

// Runs the sweep with live progress, prints its summary, and returns the exit status.
int run_and_summarise(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
                      const SchedulerOptions& options);

// Makes the sweep's folder first.
int start_and_summarise(std::unique_ptr<NewSweep> sweep, const SweepFolder& folder,
                        const WorkerSupply& workers);

}  // namespace rung::cli
