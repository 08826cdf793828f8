#include "scheduler/launch/job_size.h"

#include "base/text.h"
#include "scheduler/placement/seating.h"

namespace rung {
namespace {

constexpr int kMostPerLauncher = 100'000;

// Under `auto`, unless the launcher names its CPUs. Few clusters have fewer cores to a GPU.
constexpr int kRanksPerGpu = 4;

int gpus_for_one_trial(const SweepSpec::Resources& resources) {
  if (!resources.needs_gpus()) return 0;
  if (resources.gpus >= 1) return resources.ranks * static_cast<int>(*resources.gpus);
  const int ranks_per_gpu = seats_for({.gpus = resources.gpus}, kMostPerLauncher, 1);
  return (resources.ranks + ranks_per_gpu - 1) / ranks_per_gpu;
}

// Leaves out the seats and jobs that no trial could ever use.
JobPool::Options size_pool(int workers, int seats, int ranks) {
  if (seats >= ranks) return {workers, seats - seats % ranks};
  const std::int64_t used = std::int64_t{workers} * seats / ranks * ranks;
  return {static_cast<int>((used + seats - 1) / seats), seats};
}

}  // namespace

JobSize JobSize::parse(const Field& section, const SweepSpec::Resources& resources) {
  const int workers = section.integer_or("workers", 1, 1, kMostPerLauncher);
  const int gpus = section.integer_or("gpus", gpus_for_one_trial(resources), 0, kMostPerLauncher);
  const int ranks_on_gpus = resources.needs_gpus()
                                ? seats_for({.gpus = resources.gpus}, kMostPerLauncher, gpus)
                            : resources.gpus ? 0
                                             : gpus * std::max(1, kRanksPerGpu / resources.cpus);
  const int usual_cpus = (ranks_on_gpus > 0 ? ranks_on_gpus : resources.ranks) * resources.cpus;
  JobSize size{.cpus = section.integer_or("cpus", usual_cpus, 1, kMostPerLauncher), .gpus = gpus};

  const int seats = seats_for(resources, size.cpus, gpus);
  if (std::int64_t{workers} * seats < resources.ranks) {
    section.fail(fmt::format(
        "a trial needs {} with cpus: {} and gpus: {} each, and can never fit in {} of {} and {}; "
        "raise the launcher's workers, cpus or gpus.",
        counted(resources.ranks, "rank"), resources.cpus, resources.gpus_text(),
        counted(workers, "worker"), counted(size.cpus, "CPU"), counted(gpus, "GPU")));
  }
  // Ranks that each get a GPU of their own may need more jobs than their CPUs do.
  const bool spreads = !resources.gpus && gpus > 0 && gpus < resources.ranks &&
                       std::int64_t{workers} * gpus >= resources.ranks;
  size.pool = size_pool(workers, spreads ? std::min(seats, gpus) : seats, resources.ranks);
  if (const auto idle = section.find("idle_timeout")) {
    size.pool.idle_timeout = parse_duration(*idle);
  }
  return size;
}

}  // namespace rung
