#include "worker/mps/daemons.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/errors.h"
#include "worker/mps/control.h"

namespace rung {
namespace {

constexpr double kSecondsToComeUp = 2;
constexpr double kSecondsToGo = 5;
constexpr const char* kUsualPipes = "/tmp/nvidia-mps";
constexpr const char* kNoPipes = "/nonexistent";  // A process that finds no daemon goes without.

}  // namespace

MpsDaemons::MpsDaemons(const std::vector<Gpu>& gpus, Options options)
    : gpus_(gpus), allowed_(options.allowed) {
  if (gpus.empty() || !find_program(kMpsProgram, ".")) return;
  const char* named = std::getenv(kPipesVariable);
  if (const Path site = named != nullptr ? named : kUsualPipes;
      MpsControl(site).is_up(kSecondsToComeUp)) {
    site_ = site;
    return;
  }
  if (!options.allowed || !options.wanted) return;
  try {
    for (int gpu = 0; gpu < std::ssize(gpus); ++gpu) {
      // On an exclusive GPU, no trial could run outside MPS after a fault.
      if (!gpus[gpu].uuid.empty() && !gpus[gpu].is_exclusive && !gpus[gpu].is_slice) start(gpu);
    }
  } catch (const Error& error) {
    fault_ = error.what();
  }
  const double deadline = monotonic_seconds() + kSecondsToComeUp;
  for (auto& [gpu, daemon] : daemons_) {
    if (!comes_up(daemon, deadline)) daemon.lease.close();
  }
}

MpsDaemons::~MpsDaemons() {
  for (auto& [gpu, daemon] : daemons_) daemon.lease.close();
  for (auto& [gpu, daemon] : daemons_) {
    if (daemon.guard) daemon.guard->ends_within(kSecondsToGo);
  }
}

void MpsDaemons::start(int gpu) {
  std::error_code unknown;
  std::string pipes = std::filesystem::temp_directory_path(unknown) / "rung-mps-XXXXXX";
  if (::mkdtemp(pipes.data()) == nullptr) throw_file_error("create", pipes, errno);
  auto [watched, lease] = make_pipe();
  const Descriptor log = open_file(Path(pipes) / "output", O_WRONLY | O_CREAT);
  Daemon& daemon = daemons_[gpu];
  daemon.pipes = std::filesystem::absolute(pipes);
  daemon.lease = std::move(lease);
  daemon.guard.emplace(
      ProcessOptions{.command = {sibling_program("rung-guard"), "--mps", daemon.pipes},
                     .environment = {{kPipesVariable, daemon.pipes},
                                     {"CUDA_MPS_LOG_DIRECTORY", daemon.pipes},
                                     {"CUDA_VISIBLE_DEVICES", gpus_[gpu].uuid}},
                     .descriptors = {{STDIN_FILENO, watched.get()},
                                     {STDOUT_FILENO, log.get()},
                                     {STDERR_FILENO, log.get()}},
                     .own_session = true});
}

bool MpsDaemons::comes_up(const Daemon& daemon, double deadline) {
  constexpr double kSecondsForOneQuestion = 0.5;
  while (daemon.guard && !daemon.guard->ends_within(0.01)) {
    const double left = deadline - monotonic_seconds();
    if (MpsControl(daemon.pipes).is_up(std::max(left, kSecondsForOneQuestion))) return true;
    if (monotonic_seconds() < deadline) continue;
    fault_ = fmt::format("{} did not come up in {} s", kMpsProgram, kSecondsToComeUp);
    return false;
  }
  if (daemon.guard) fault_ = fmt::format("{} {}", kMpsProgram, daemon.guard->wait().describe());
  return false;
}

MpsDaemons::Kind MpsDaemons::kind_on(int gpu) const {
  if (site_) return allowed_ ? Kind::kSite : Kind::kNone;
  const auto found = daemons_.find(gpu);
  const bool is_running =
      found != daemons_.end() && found->second.lease && !found->second.guard->ends_within(0);
  return is_running ? Kind::kPrivate : Kind::kNone;
}

MpsDaemons::Access MpsDaemons::access(const std::vector<int>& gpus, bool as_clients) const {
  if (gpus.empty()) return {};
  if (site_) {
    // The site's server is then the one process that the GPU takes.
    const bool must =
        std::ranges::any_of(gpus, [this](int gpu) { return gpus_[gpu].is_exclusive; });
    if (as_clients || must) return {{{kMpsVariable, *site_}}};
    return {{{kPipesVariable, kNoPipes}}};
  }
  if (!as_clients || kind_on(gpus[0]) == Kind::kNone) return {};
  const Daemon& daemon = daemons_.at(gpus[0]);
  // A client numbers the GPUs that its daemon sees, and this one sees one.
  return {{{kMpsVariable, daemon.pipes},
           {kPipesVariable, daemon.pipes},
           {"CUDA_MPS_LOG_DIRECTORY", daemon.pipes},
           {"CUDA_VISIBLE_DEVICES", "0"}},
          daemon.lease.get()};
}

}  // namespace rung
