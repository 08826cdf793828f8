#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/event_loop.h"
#include "base/network.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Where a run's workers come from, as far as the command line decides it.
struct WorkerSupply {
  // For the worker on this host. By default all, or with a cluster 0, which means no such worker.
  std::optional<int> cpus;
  std::optional<Endpoint> listen;  // Where workers that the user starts may join.
  // Whether the user's invitation admits workers, as it may from an earlier run.
  bool invites = false;
  std::optional<Path> invitation_file;  // Where to write it.
  std::optional<Endpoint> advertise;    // The address in invitations, if not the one listened on.
};

// What the sweep has and wants.
struct Demand {
  struct Worker {
    std::string job;
    bool busy = false;
  };

  std::int64_t seats = 0;       // That waiting trials could fill, beyond those of `workers`.
  std::vector<Worker> workers;  // Those that have joined, whoever started them.

  const Worker* worker_of(const std::string& job) const;
};

// What a launcher needs from the scheduler. Its callbacks are for the loop's thread.
struct LaunchSite {
  EventLoop& loop;
  SweepFolder folder;
  Endpoint inner_address;  // For `rung worker --connect` on this host,
  Endpoint outer_address;  // and on others.
  std::string invitation;  // For `rung worker --invite`, if `takes_invited_workers`.
  // A job's worker is gone. With Cause::kWorkerLost its trials use up a retry.
  std::function<void(const std::string& job, Cause cause, const std::string& description)> on_end;
  // Asks a job's worker to leave, at no cost to any trial.
  std::function<void(const std::string& job)> release;
  std::function<void(const std::string& text)> notify;
};

// Starts `rung worker` somewhere, as jobs with names of its own choosing. Destroying it ends them
// all. For the loop's thread, which it must not block.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Called a few times a second. Throws Error if no worker can be had.
  virtual void supply(const Demand& demand) = 0;
  // For `rung status`.
  virtual std::vector<JobRecord> jobs() const { return {}; }
};

// Throws FieldError for a bad `launcher` section, or a trial that could never fit.
void check_launcher(const Field& root, const SweepSpec& spec, const WorkerSupply& supply);

// Where the scheduler must listen, if workers may come from anywhere but its own local launcher.
std::optional<Endpoint> address_to_listen_on(const SweepSpec& spec, const WorkerSupply& supply);

// Whether any worker may come that does not see the sweep folder.
bool takes_invited_workers(const SweepSpec& spec, const WorkerSupply& supply);

// How many of a cluster's GPUs the sweep's jobs will have for its ranks, once all are running.
std::int64_t gpus_to_be_launched(const SweepSpec& spec);

// Also ends whatever jobs a killed scheduler of this sweep left behind.
std::vector<std::unique_ptr<Launcher>> make_launchers(const SweepSpec& spec,
                                                      const WorkerSupply& supply,
                                                      const LaunchSite& site);

}  // namespace rung
