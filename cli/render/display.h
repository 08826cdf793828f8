#pragma once

#include <set>

#include "base/notice.h"
#include "cli/render/terminal.h"
#include "scheduler/progress/forecast.h"

namespace rung::cli {

// A sweep's progress on a stream: in a terminal, a panel with a bar, milestones and a leaderboard;
// elsewhere, a plain line now and then. For one thread at a time.
class ProgressDisplay {
 public:
  ProgressDisplay(SweepFolder folder, std::FILE* stream)
      : folder_(std::move(folder)), terminal_(stream) {}

  // Reads the catalog and shows it. Returns the seconds until that is worth doing again, which grow
  // with the sweep so that reading takes no more than a hundredth of a CPU.
  double refresh();
  void show(const Notice& notice);

 private:
  SweepFolder folder_;
  Terminal terminal_;
  std::optional<Catalog> catalog_;
  SweepSpec spec_;
  std::string spec_text_;  // That it was read from.
  std::string last_counts_;
  std::set<std::pair<TrialId, std::optional<int>>> mentioned_;  // Slow trials, and their epochs.
};

// "41%, about 3m 05s left".
std::string forecast_text(const Forecast& forecast);

}  // namespace rung::cli
