#pragma once

#include <memory>

#include "worker/transport/checkpoint_transport.h"
#include "worker/worker.h"

namespace rung {

// Where a worker has the sweep's code, and where its ranks write: in the sweep's own folders, or,
// if it was invited, in copies of them.
class Workspace {
 public:
  virtual ~Workspace() = default;

  // For the user, after "Joined the sweep".
  virtual std::string describe() const = 0;
  // Returns `sweep` with the paths that it has on this host. Throws Error if this host lacks what
  // the trials need. It blocks, and must have returned before any group opens.
  virtual v1::Welcome prepare(const v1::Welcome& sweep) = 0;
  // Makes `prepare` give up soon. Thread-safe.
  virtual void cancel() {}
  // It must not outlive this.
  virtual std::unique_ptr<CheckpointTransport> transport_for(const v1::OpenGroup& layout) = 0;
};

std::unique_ptr<Workspace> shared_workspace(const SweepFolder& folder);
// `address` is the scheduler's, and `worker` the number by which it knows this worker.
std::unique_ptr<Workspace> invited_workspace(const WorkerOptions& options,
                                             const std::string& address, std::uint64_t worker);

}  // namespace rung
