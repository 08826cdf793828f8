#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/event_loop.h"
#include "scheduler/control/sweep_spec.h"

namespace rung {

// Where a run's workers come from, as far as the command line decides it.
struct WorkerSupply {
  std::optional<int>
      cpus;  // For the worker on this host; by default all, and with 0 there is none.
};

// What a launcher needs from the scheduler. Its callbacks are for the loop's thread.
struct LaunchSite {
  EventLoop& loop;
  SweepFolder folder;
  std::string address;  // For `rung worker --connect`.
  // A job's worker is gone. With Cause::kWorkerLost its trials use up a retry.
  std::function<void(const std::string& job, Cause cause, const std::string& description)> on_end;
};

// Starts `rung worker` somewhere, as jobs with names of its own choosing. Destroying it ends them
// all. For the loop's thread.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Called every turn of the loop, with the seats that waiting trials could fill beyond those of
  // the workers that have joined. Throws Error if no worker can be had.
  virtual void supply(std::int64_t seats_wanted, const std::vector<std::string>& joined_jobs) = 0;
};

// Throws FieldError for a bad `launcher` section, or a trial that could never fit.
void check_launcher(const Field& root, const SweepSpec& spec, const WorkerSupply& supply);

std::unique_ptr<Launcher> make_launcher(const SweepSpec& spec, const WorkerSupply& supply,
                                        LaunchSite site);

}  // namespace rung
