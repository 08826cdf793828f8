#include "cli/live_progress.h"

#include <cmath>

namespace rung::cli {

void LiveProgress::on_notice(const Notice& notice) {
  thread_.post([this, notice] { display_.show(notice); });
}

void LiveProgress::on_tick() {
  if (monotonic_seconds() < due_) return;
  due_ = INFINITY;  // Until this refresh is done.
  thread_.post([this] {
    try {
      const double pause = display_.refresh();
      due_ = monotonic_seconds() + pause;
    } catch (const std::exception& error) {
      display_.show(std::string("rung: progress can no longer be shown: ") + error.what());
    }
  });
}

}  // namespace rung::cli
