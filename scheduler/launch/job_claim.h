#pragma once

#include <optional>

#include "storage/checkpoints/layout.h"

namespace rung {

// The random name that one sweep's jobs share on a cluster. It is on disk before the first job
// exists, so no crash can leave a job that a later run would not find.
class JobClaim {
 public:
  // `system` is as in "slurm".
  JobClaim(SweepFolder folder, std::string system)
      : folder_(std::move(folder)), system_(std::move(system)) {}

  // The name of the jobs that an earlier run in this folder may have left. A folder that was moved
  // keeps its jobs; one that was copied leaves them to the original.
  std::optional<std::string> inherited_name() const;
  // "rung-" and 16 hexadecimal digits.
  static std::string new_name();

  // Durable on return.
  void store(const std::string& name) const;
  void remove() const;

 private:
  SweepFolder folder_;
  std::string system_;
};

}  // namespace rung
