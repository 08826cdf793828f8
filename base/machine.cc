#include "base/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"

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

// The UUIDs of this host's GPUs. Nothing if there is no nvidia-smi to ask.
std::optional<VisibleGpus> installed_gpus() {
  if (!find_program("nvidia-smi", ".")) return std::nullopt;
  const ProcessResult result =
      run_process({.command = {"nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"}});
  VisibleGpus gpus;
  if (!result.status.ok()) {
    std::string words = result.errors + result.output;  // It prints most errors as output.
    words.erase(words.find_last_not_of(" \n") + 1);
    gpus.fault = fmt::format("nvidia-smi {}: {}", result.status.describe(), shortened(words, 500));
    return gpus;
  }
  std::istringstream words(result.output);
  for (std::string word; words >> word && word.starts_with("GPU-");) gpus.names.push_back(word);
  return gpus;
}

bool names_a_gpu(const std::string& name, const std::optional<VisibleGpus>& installed) {
  if (name.starts_with("MIG-")) return true;  // Slices of a GPU are not in the list.
  if (name.starts_with("GPU-")) {
    const auto begins_so = [&](const std::string& uuid) { return uuid.starts_with(name); };
    return !installed || std::ranges::any_of(installed->names, begins_so);
  }
  if (name.find_first_not_of("0123456789") != std::string::npos) return false;
  return !installed || std::strtoull(name.c_str(), nullptr, 10) < installed->names.size();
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
  // Not every cluster binds a job to its CPUs.
  if (const char* allocated = std::getenv("SLURM_CPUS_ON_NODE")) {
    if (const double count = std::strtod(allocated, nullptr); count > 0)
      cpus = std::min(cpus, count);
  }
  return std::max(1, static_cast<int>(cpus));
}

VisibleGpus visible_gpus() {
  const char* listed = std::getenv("CUDA_VISIBLE_DEVICES");
  if (listed == nullptr ? std::getenv("SLURM_JOB_ID") != nullptr : *listed == '\0') return {};
  const auto installed = installed_gpus();
  if (listed == nullptr) return installed.value_or(VisibleGpus());
  std::string names = listed;
  std::ranges::replace(names, ',', ' ');
  std::istringstream words(names);
  VisibleGpus gpus{.fault = installed ? installed->fault : ""};
  // As in CUDA, the list ends at its first invalid entry, such as -1 or NoDevFiles.
  for (std::string name; words >> name;) {
    if (!names_a_gpu(name, installed) || std::ranges::count(gpus.names, name) > 0) break;
    gpus.names.push_back(name);
  }
  return gpus;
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
