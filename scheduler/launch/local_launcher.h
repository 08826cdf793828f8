#pragma once

#include "base/process.h"
#include "scheduler/launch/launcher.h"

namespace rung {

// Keeps one worker running on this host, as a child that dies with the scheduler.
class LocalLauncher : public Launcher {
 public:
  LocalLauncher(LaunchSite site, int cpus);

  void supply(std::int64_t seats_wanted, const std::vector<std::string>& joined_jobs) override;

 private:
  std::string job() const;
  void start();
  void on_exit(ExitStatus status);

  LaunchSite site_;
  int cpus_;
  int started_ = 0;
  int failed_starts_ = 0;
  bool joined_ = false;
  Mailbox mailbox_;
  std::optional<Process> worker_;
};

}  // namespace rung
