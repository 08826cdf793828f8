#pragma once

#include <fmt/format.h>

#include <optional>

#include "base/errors.h"
#include "storage/checkpoints/layout.h"

namespace rung {

class SweepInUse : public Error {
 public:
  using Error::Error;
};

// The right to change a sweep: to write its catalog and delete its checkpoints. The kernel takes it
// back when the holder dies, however it dies.
class SweepLock {
 public:
  // A command such as `rung add` holds the lock of a sweep that is not running for less than this.
  static constexpr double kSecondsOfACommand = 1;

  // Throws SweepInUse, naming the holder, if there still is one after so long.
  explicit SweepLock(const SweepFolder& folder, double seconds_to_wait = kSecondsOfACommand);

  struct Holder {
    int process = 0;
    std::string host;

    std::string describe() const { return fmt::format("process {} on {}", process, host); }
  };

  static bool is_held(const SweepFolder& folder);
  // Who took it last, if they could say so.
  static std::optional<Holder> holder(const SweepFolder& folder);

 private:
  Descriptor file_;
};

}  // namespace rung
