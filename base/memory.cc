#include "base/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <sstream>

#include "base/machine.h"

namespace rung {
namespace {

constexpr std::int64_t kKibibyte = 1024;

// A file of lines that each begin with a name, which a number follows.
class Counters {
 public:
  explicit Counters(const Path& path) {
    std::ostringstream text;
    text << '\n' << std::ifstream(path).rdbuf();
    text_ = text.str();
  }

  // `name` includes the character that ends it.
  std::optional<std::int64_t> find(const std::string& name) const {
    const std::size_t start = text_.find('\n' + name);
    if (start == std::string::npos) return std::nullopt;
    return std::strtoll(text_.c_str() + start + 1 + name.size(), nullptr, 10);
  }
  std::int64_t operator[](const std::string& name) const { return find(name).value_or(0); }

 private:
  std::string text_;
};

// Nothing if the file is absent or says "max".
std::optional<std::int64_t> number_in(const Path& path) {
  std::int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

const std::vector<Path>& memory_cgroups() {
  static const std::vector<Path> folders = [] {
    std::vector<Path> all = cgroup_folders();
    std::erase_if(all, [](const Path& folder) { return !std::ifstream(folder / "memory.stat"); });
    return all;
  }();
  return folders;
}

// Of cgroups' two versions, the first has the files whose names end in "_in_bytes".
void apply_limit(const Path& cgroup, HostMemory& memory) {
  std::int64_t limit = std::numeric_limits<std::int64_t>::max();
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    limit = std::min(limit, number_in(cgroup / name).value_or(limit));
  }
  if (limit > std::int64_t{1} << 60) return;
  const auto used = number_in(cgroup / "memory.current");
  const std::string prefix = used ? "" : "total_";
  const Counters counters(cgroup / "memory.stat");
  const std::int64_t held =
      (used ? used : number_in(cgroup / "memory.usage_in_bytes")).value_or(0) -
      counters[prefix + "inactive_file "] - counters[prefix + "active_file "];
  memory.total = std::min(memory.total, limit);
  memory.free = std::clamp<std::int64_t>(limit - held, 0, memory.free);
}

}  // namespace

HostMemory host_memory() {
  const Counters counters("/proc/meminfo");
  HostMemory memory{kKibibyte * counters["MemTotal:"], kKibibyte * counters["MemAvailable:"]};
  for (const Path& cgroup : memory_cgroups()) apply_limit(cgroup, memory);
  return memory;
}

std::int64_t out_of_memory_kills() {
  for (const Path& cgroup : memory_cgroups()) {
    for (const char* name : {"memory.events", "memory.oom_control"}) {
      if (const auto kills = Counters(cgroup / name).find("oom_kill ")) return *kills;
    }
  }
  return Counters("/proc/vmstat")["oom_kill "];
}

ProcessMemory memory_of(pid_t process) {
  const Counters status(fmt::format("/proc/{}/status", process));
  return {kKibibyte * (status["RssAnon:"] + status["RssShmem:"]), kKibibyte * status["RssFile:"],
          kKibibyte * status["VmHWM:"]};
}

void reset_peak_memory(pid_t process) {
  std::ofstream(fmt::format("/proc/{}/clear_refs", process)) << '5';
}

std::int64_t proportional_memory_of(pid_t process) {
  const Counters pages(fmt::format("/proc/{}/smaps_rollup", process));
  const auto own = pages.find("Pss_Anon:");  // Since Linux 5.3.
  return kKibibyte *
         (own ? *own + pages["Pss_Shmem:"] : std::min(pages["Pss:"], pages["Anonymous:"]));
}

}  // namespace rung
