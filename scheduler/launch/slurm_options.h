#pragma once

#include "scheduler/launch/job_pool.h"

namespace rung {

// A sweep file's `launcher: {type: slurm, ...}`. docs/guides/cluster.md describes every key.
struct SlurmOptions {
  int cpus = 1;                        // Of each job.
  std::vector<std::string> arguments;  // For sbatch: all that the user has chosen.
  JobPool::Options pool;

  // Throws FieldError, also if a trial could never fit.
  static SlurmOptions parse(const Field& section, const SweepSpec::Resources& resources);
  static std::vector<std::string_view> keys();
};

}  // namespace rung
