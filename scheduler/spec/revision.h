#pragma once

#include <array>

#include "base/yaml/document.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// A stored sweep's file with the user's changes. Making one changes nothing.
struct Revision {
  // Those that `rung set` can change, and those that only a resume can.
  static constexpr std::array<std::string_view, 3> kLiveKeys = {"trials", "limits", "space"};
  static constexpr std::array<std::string_view, 10> kResumeKeys = {"resources",
                                                                   "launcher",
                                                                   "checkpoints.keep_trials",
                                                                   "checkpoints.max_size",
                                                                   "checkpoints.every",
                                                                   "scheduler.target",
                                                                   "command",
                                                                   "reuse_processes",
                                                                   "code",
                                                                   "script"};

  enum class Occasion { kSet, kResume };

  // Each assignment is KEY=VALUE. Throws InputError, naming the one at fault.
  Revision(const Catalog& catalog, const std::vector<std::string>& assignments, Occasion occasion);

  YamlDocument document;
  SweepSpec spec;
  SweepSettings settings;
  bool changes_space = false;
};

// The first `count` configurations that the search drew, with no results.
std::vector<PrecedentRecord> first_drawn(const Catalog& catalog, std::int64_t count);

}  // namespace rung
