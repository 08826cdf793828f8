#include "base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/errors.h"
#include "base/process.h"

namespace rung {
namespace {

// The quota of one cgroup folder in CPUs, in either version's files; 0 if it has none.
double cgroup_quota(const Path& folder) {
  double quota = 0, period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  CPU_ZERO(&set);
  ::sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

void share_our_cpus_with(pid_t process) {
  cpu_set_t set;
  if (::sched_getaffinity(0, sizeof set, &set) != 0) return;
  for (const pid_t thread : threads_of(process)) ::sched_setaffinity(thread, sizeof set, &set);
}

std::vector<Path> cgroup_folders() {
  std::vector<Path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    for (Path path = Path(group).relative_path();; path = path.parent_path()) {
      folders.push_back(Path("/sys/fs/cgroup") / controllers / path);
      if (path.empty()) break;
    }
  }
  return folders;
}

int usable_cpus() {
  auto cpus = static_cast<double>(allowed_cpus().size());
  for (const Path& folder : cgroup_folders()) {
    if (const double quota = cgroup_quota(folder); quota > 0) cpus = std::min(cpus, quota);
  }
  // Not every cluster binds a job to its CPUs.
  const double allocated = std::strtod(environment_variable("SLURM_CPUS_ON_NODE").c_str(), nullptr);
  if (allocated > 0) cpus = std::min(cpus, allocated);
  return std::max(1, static_cast<int>(cpus));
}

void require_open_files(int count) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t present = limit.rlim_cur;
  if (std::cmp_greater_equal(present, count)) return;
  limit.rlim_cur = count;
  if (::setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  throw Error("the limit on open files is {0}, and rung needs {1}; raise it with `ulimit -n {1}`.",
              present, count);
}

}  // namespace rung
