#include "scheduler/launch/local_launcher.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.h"

namespace rung {
namespace {

constexpr int kMostFailedStarts = 3;

}  // namespace

LocalLauncher::LocalLauncher(LaunchSite site, int cpus)
    : site_(std::move(site)), cpus_(cpus), mailbox_(site_.loop) {}

std::string LocalLauncher::job() const { return fmt::format("local-{}", started_); }

void LocalLauncher::supply(std::int64_t seats_wanted, const std::vector<std::string>& joined_jobs) {
  if (!worker_) {
    if (seats_wanted > 0 && cpus_ > 0) start();
  } else if (std::ranges::count(joined_jobs, job()) > 0) {
    joined_ = true;
    failed_starts_ = 0;
  } else if (joined_) {
    worker_->signal(SIGKILL);  // It has been given up for its silence.
  }
}

void LocalLauncher::start() {
  if (failed_starts_ >= kMostFailedStarts)
    throw Error("the worker keeps failing to start; see above.");
  ++started_;
  joined_ = false;
  worker_.emplace(
      ProcessOptions{.command = {sibling_program("rung"), "worker", "--connect", site_.address,
                                 "--dir", site_.folder.root(), "--cpus", std::to_string(cpus_),
                                 "--job", job(), "--parent", std::to_string(::getpid())},
                     .own_session = true});
  worker_->on_exit(
      [this](ExitStatus status) { mailbox_.post([this, status] { on_exit(status); }); });
}

void LocalLauncher::on_exit(ExitStatus status) {
  worker_.reset();
  if (!joined_ && status.signal != SIGKILL) ++failed_starts_;
  site_.on_end(job(), Cause::kWorkerLost, "the worker " + status.describe());
}

}  // namespace rung
