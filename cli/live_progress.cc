#include "cli/live_progress.h"

#include <cstdio>

#include "base/text.h"
#include "cli/sweep_text.h"

namespace rung::cli {

void LiveProgress::on_notice(const std::string& text) {
  std::fputs((printable(text) + '\n').c_str(), stderr);
}

void LiveProgress::on_tick(const Catalog& catalog) {
  if (monotonic_seconds() - shown_ < 2) return;
  shown_ = monotonic_seconds();
  const SweepStatus status = read_status(catalog, folder_);
  on_notice(
      fmt::format("{}; {}", states_text(status.trials), counted(status.progress.epochs, "epoch")));
}

}  // namespace rung::cli
