#pragma once

#include <sys/types.h>

#include <cstdint>

// What the kernel tells of memory. Amounts are in bytes, and 0 for a process that has gone.

namespace rung {

struct HostMemory {
  std::int64_t total = 0;
  std::int64_t free = 0;  // Cached files count as free, since the kernel would drop them.
};

// What this process and its children may use: the host's, or less under a cgroup's limit.
HostMemory host_memory();

// How many processes the kernel has killed for lack of memory, in this process's cgroup.
std::int64_t out_of_memory_kills();

// Pages that it shares with other processes count in full.
struct ProcessMemory {
  std::int64_t current = 0;  // Without mapped files, which the kernel can drop.
  std::int64_t mapped = 0;   // Those files.
  std::int64_t peak = 0;     // Of both together, which is the only peak that the kernel keeps.
};
ProcessMemory memory_of(pid_t process);
// Has the peak begin again from the current amount.
void reset_peak_memory(pid_t process);

// As `current`, but with each shared page divided among those who share it, so that these add up
// over a process and its forks. The kernel walks every page for it.
std::int64_t proportional_memory_of(pid_t process);

}  // namespace rung
