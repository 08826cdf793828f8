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
  std::optional<std::string> invite;
  std::optional<std::string> advertise;

  void define(Command& command);
  // Throws InputError for a value out of range, or an address that cannot be listened on.
  WorkerSupply supply() const;
  // The same for a sweep that has run before, whose invitation still stands if it has one.
  WorkerSupply supply_for(const SweepFolder& folder) const;
};

// With the second, standard output is left to the caller, and any summary goes to standard error.
enum class Summary { kAlways, kOnlyIfUnfinished };

// Runs the sweep with live progress, prints its summary, and returns the exit status.
int run_and_summarise(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
                      const SchedulerOptions& options, Summary summary = Summary::kAlways);

// `wanted`, or if that exists the first of `wanted`-2, `wanted`-3 and so on that does not.
Path numbered_folder(const Path& wanted);

// Makes the sweep's folder first.
int start_and_summarise(std::unique_ptr<NewSweep> sweep, const SweepFolder& folder,
                        const WorkerSupply& workers, Summary summary = Summary::kAlways);

}  // namespace rung::cli
