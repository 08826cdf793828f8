#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/files.h"

namespace rung {

std::string host_name();

// Empty if it is not set.
std::string environment_variable(const char* name);

// The CPUs that this process may run on.
std::vector<int> allowed_cpus();

// Lets every thread of another process run on those.
void share_our_cpus_with(pid_t process);

// How many CPUs' worth of work this process can do: those allowed, less any cgroup quota, and no
// more than a Slurm job was given.
int usable_cpus();

// The folders of this process's cgroups, in either version's layout, each followed by its
// ancestors, whose limits bind too. Not all of them exist.
std::vector<Path> cgroup_folders();

// The most descriptors that a scheduler or a worker holds, with so many ranks on its host.
inline int open_files_for(int ranks) { return 48 + 6 * ranks; }
// Raises the limit on open files to `count` if it is lower. Throws Error if that is not allowed.
void require_open_files(int count);

}  // namespace rung
