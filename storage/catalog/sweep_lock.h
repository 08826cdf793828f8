#pragma once

#include <fmt/format.h>

#include <optional>

#include "storage/checkpoints/layout.h"

namespace rung {

// The right to change a sweep: to write its catalog and delete its checkpoints. The kernel takes it
// back when the holder dies, however it dies.
class SweepLock {
 public:
  // Throws Error, naming the holder, if there is one.
  explicit SweepLock(const SweepFolder& folder);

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
