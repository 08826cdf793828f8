#include "scheduler/launch/local_launcher.h"

#include <unistd.h>

#include <csignal>

#include "base/errors.h"

namespace rung {
namespace {

constexpr int kMostFailedStarts = 3;

}  // namespace

LocalLauncher::LocalLauncher(LaunchSite site, Options options)
    : site_(std::move(site)), options_(options), mailbox_(site_.loop) {}

std::string LocalLauncher::job() const { return fmt::format("local-{}", started_); }

void LocalLauncher::supply(const Demand& demand) {
  if (!worker_) {
    if (demand.seats > 0) start();
  } else if (demand.worker_of(job()) != nullptr) {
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
  ProcessOptions worker{
      .command = {sibling_program("rung"), "worker", "--connect", site_.inner_address.text(),
                  "--dir", site_.folder.root(), "--cpus", std::to_string(options_.cpus), "--job",
                  job(), "--parent", std::to_string(::getpid())},
      .own_session = true};
  if (!options_.gpus) worker.environment["CUDA_VISIBLE_DEVICES"] = "";
  worker_.emplace(worker);
  worker_->on_exit(
      [this](ExitStatus status) { mailbox_.post([this, status] { on_exit(status); }); });
}

void LocalLauncher::on_exit(ExitStatus status) {
  worker_.reset();
  if (!joined_ && status.signal != SIGKILL) ++failed_starts_;
  site_.on_end(job(), Cause::kWorkerLost, "the worker " + status.describe());
}

}  // namespace rung
