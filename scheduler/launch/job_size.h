#pragma once

#include "scheduler/launch/job_pool.h"

namespace rung {

// What the `launcher` sections of all clusters say alike: `workers`, `cpus`, `gpus` and
// `idle_timeout`.
struct JobSize {
  int cpus = 1;  // Of each job.
  int gpus = 0;
  JobPool::Options pool;

  // Throws FieldError, also if a trial could never fit.
  static JobSize parse(const Field& section, const SweepSpec::Resources& resources);
};

}  // namespace rung
