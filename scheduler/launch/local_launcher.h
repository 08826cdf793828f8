#pragma once

#include "base/process.h"
#include "scheduler/launch/launcher.h"

namespace rung {

// Keeps one worker running on this host, as a child that dies with the scheduler.
class LocalLauncher : public Launcher {
 public:
  struct Options {
    int cpus = 1;
    bool gpus = false;  // Looking for them takes time, which a sweep without any is spared.
  };

  LocalLauncher(LaunchSite site, Options options);

  void supply(const Demand& demand) override;

 private:
  std::string job() const;
  void start();
  void on_exit(ExitStatus status);

  LaunchSite site_;
  Options options_;
  int started_ = 0;
  int failed_starts_ = 0;
  bool joined_ = false;
  Mailbox mailbox_;
  std::optional<Process> worker_;
};

}  // namespace rung
