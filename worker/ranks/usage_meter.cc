#include "worker/ranks/usage_meter.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/memory.h"
#include "base/process.h"

namespace rung {
namespace {

// Walking every page of every process takes about a hundredth of the worker's CPUs.
constexpr double kRestPerWalk = 100;

ProcessMemory largest_of(const std::vector<pid_t>& processes) {
  ProcessMemory largest;
  for (const pid_t process : processes) {
    const ProcessMemory own = memory_of(process);
    largest = {std::max(largest.current, own.current), std::max(largest.mapped, own.mapped),
               std::max(largest.peak, own.peak)};
  }
  return largest;
}

// What the others add to the largest, which held `before`. It may grow or shrink during the walk.
std::int64_t beyond_largest_of(const std::vector<pid_t>& processes, std::int64_t before) {
  std::int64_t together = 0;
  for (const pid_t process : processes) together += proportional_memory_of(process);
  return std::max<std::int64_t>(together - std::max(before, largest_of(processes).current), 0);
}

void add_to(v1::Usage::OfGroup& group, const ProcessMemory& rank) {
  group.set_memory(group.memory() + rank.current);
  group.set_mapped_memory(group.mapped_memory() + rank.mapped);
  group.set_peak_memory(group.peak_memory() + rank.peak);
}

bool uses_gpu(const UsageMeter::Subject& subject, int gpu) {
  return std::ranges::any_of(subject.ranks, [gpu](const UsageMeter::Rank& rank) {
    return std::ranges::count(rank.gpus, gpu) > 0;
  });
}

}  // namespace

v1::Usage::OfGroup measure_quickly(const UsageMeter::Subject& subject, bool reset_peaks) {
  v1::Usage::OfGroup group;
  group.set_group(subject.group);
  for (const UsageMeter::Rank& rank : subject.ranks) {
    const std::vector<pid_t> processes = descendants_of(rank.guard);
    add_to(group, largest_of(processes));
    if (reset_peaks) std::ranges::for_each(processes, reset_peak_memory);
  }
  return group;
}

UsageMeter::UsageMeter(std::vector<Gpu> gpus, int cpus) : gpus_(std::move(gpus)), cpus_(cpus) {
  for (const Gpu& gpu : gpus_)
    free_when_idle_.push_back(use_.free_memory[gpu.uuid] = gpu.free_memory);
}

v1::Usage UsageMeter::at_start() const {
  v1::Usage usage;
  usage.set_free_memory(host_memory().free);
  for (const Gpu& gpu : gpus_) usage.add_gpus()->set_free_memory(gpu.free_memory);
  return usage;
}

void UsageMeter::measure_host(const Families& families, bool thoroughly,
                              v1::Usage::OfGroup& group) {
  std::int64_t& of_the_rest = of_the_rest_[{group.group(), group.attempts()}];
  for (const std::vector<pid_t>& family : families) {
    const ProcessMemory largest = largest_of(family);
    add_to(group, largest);
    if (thoroughly && family.size() > 1) of_the_rest += beyond_largest_of(family, largest.current);
  }
  const bool has_forks =
      std::ranges::any_of(families, [](const auto& family) { return family.size() > 1; });
  if (has_forks) group.set_memory(group.memory() + of_the_rest);
}

// In a container, nvidia-smi may list no process, or list them by the host's ids. What a GPU has
// lost since it had no trial is then put down to its trials, in equal parts.
void UsageMeter::assign_unexplained(const std::vector<Subject>& subjects, v1::Usage& usage) {
  for (int gpu = 0; gpu < std::ssize(gpus_); ++gpu) {
    const auto trains_here = [gpu](const Subject& subject) {
      return subject.is_busy && uses_gpu(subject, gpu);
    };
    const auto trials = std::ranges::count_if(subjects, trains_here);
    const std::int64_t free = use_.free_memory[gpus_[gpu].uuid];
    if (trials == 0 || free > free_when_idle_[gpu]) free_when_idle_[gpu] = free;
    for (int i = 0; i < std::ssize(subjects); ++i) {
      if (trains_here(subjects[i]))
        (*usage.mutable_groups(i)->mutable_gpu_memory())[gpu] =
            (free_when_idle_[gpu] - free) / trials;
    }
  }
}

v1::Usage UsageMeter::measure(const std::vector<Subject>& subjects) {
  if (auto use = gpus_.empty() ? std::nullopt : query_gpu_use()) use_ = std::move(*use);
  const double began = monotonic_seconds();
  const bool thoroughly = began >= thorough_due_;
  if (thoroughly) of_the_rest_.clear();
  const std::int64_t free_before = host_memory().free;

  v1::Usage usage;
  std::vector<std::int64_t> ours(gpus_.size());
  for (const Subject& subject : subjects) {
    v1::Usage::OfGroup& group = *usage.add_groups();
    group.set_group(subject.group);
    group.set_attempts(subject.attempts);
    Families families;
    for (const Rank& rank : subject.ranks) {
      for (const pid_t process : families.emplace_back(descendants_of(rank.guard))) {
        const auto row = use_.processes.find(process);
        if (row == use_.processes.end() || row->second == 0) continue;
        knows_our_processes_ = true;
        for (const int gpu : rank.gpus) {
          (*group.mutable_gpu_memory())[gpu] += row->second / std::ssize(rank.gpus);
          ours[gpu] += row->second / std::ssize(rank.gpus);
        }
      }
    }
    measure_host(families, thoroughly, group);
  }
  if (thoroughly) {
    const double ended = monotonic_seconds();
    thorough_due_ = ended + (ended - began) * kRestPerWalk / cpus_;
  }
  const bool lists_known_process = std::ranges::any_of(use_.processes, [](const auto& row) {
    return row.second > 0 && std::filesystem::exists(fmt::format("/proc/{}", row.first));
  });
  if (!knows_our_processes_ && !lists_known_process) assign_unexplained(subjects, usage);

  // What a group gives back meanwhile must not count both as its own and as free.
  usage.set_free_memory(std::min(free_before, host_memory().free));
  for (std::size_t i = 0; i < gpus_.size(); ++i) {
    // nvidia-smi tells nothing of a slice, which is seldom shared with anyone else.
    usage.add_gpus()->set_free_memory(gpus_[i].is_slice
                                          ? std::max<std::int64_t>(gpus_[i].memory - ours[i], 0)
                                          : use_.free_memory[gpus_[i].uuid]);
    usage.mutable_gpus()->rbegin()->set_busy_percent(use_.busy_percent[gpus_[i].uuid]);
  }
  return usage;
}

}  // namespace rung
