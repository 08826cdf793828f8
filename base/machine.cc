#include "base/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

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

int usable_cpus() {
  auto cpus = static_cast<double>(allowed_cpus().size());
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    // Every ancestor's quota binds too.
    for (Path path = Path(group).relative_path();; path = path.parent_path()) {
      const double quota = cgroup_quota(Path("/sys/fs/cgroup") / controllers / path);
      if (quota > 0) cpus = std::min(cpus, quota);
      if (path.empty()) break;
    }
  }
  return std::max(1, static_cast<int>(cpus));
}

std::vector<std::string> visible_gpus() {
  std::string names;
  if (const char* listed = std::getenv("CUDA_VISIBLE_DEVICES")) {
    names = listed;
    std::ranges::replace(names, ',', ' ');
  } else if (find_program("nvidia-smi", ".")) {
    const ProcessResult result =
        run_process({.command = {"nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"}});
    if (result.status.ok()) names = result.output;
  }
  std::vector<std::string> gpus;
  std::istringstream words(names);
  // As in CUDA, the list ends at its first invalid entry, such as -1 or NoDevFiles.
  for (std::string name; words >> name;) {
    const bool index = name.find_first_not_of("0123456789") == std::string::npos;
    if (!index && !name.starts_with("GPU-") && !name.starts_with("MIG-")) break;
    gpus.push_back(name);
  }
  return gpus;
}

}  // namespace rung
