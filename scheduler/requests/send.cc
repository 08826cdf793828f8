#include "scheduler/requests/send.h"

#include <chrono>
#include <thread>

#include "base/clock.h"
#include "scheduler/control/steering.h"
#include "scheduler/requests/request_files.h"
#include "scheduler/setup/reopen.h"

namespace rung {
namespace {

constexpr double kSecondsToAnswer = 60;

void serve_without_scheduler(const SweepFolder& folder) {
  CatalogWriter catalog = CatalogWriter::open(folder, /*seconds_to_wait=*/0);
  SweepSpec spec = stored_spec(catalog);
  TrialBoard board(spec, catalog);
  const auto apply = [&](const SteeringRequest& request) {
    const std::int64_t had_to_do = board.available(INT32_MAX);
    ChangeRecord change = steer(spec, catalog, board, request, wall_seconds());
    SweepProgress progress = catalog.progress();
    if (progress.state == SweepState::kFinished && board.available(INT32_MAX) > had_to_do) {
      progress.state = SweepState::kInterrupted;
      progress.note = "it has been given more to do";
      catalog.set_progress(progress);
    }
    return change;
  };
  serve_requests(folder, catalog, {apply, [&] { catalog.commit(); }});
}

}  // namespace

ChangeRecord send_command(const SweepFolder& folder, const SteeringCommand& command) {
  // What takes files or time to check is checked here, so that no sweep waits for it.
  const Catalog catalog(folder);
  if (const auto* change = std::get_if<ChangeSettings>(&command))
    check_live_change(folder, catalog, change->assignments);

  const PostedRequest request(folder, command);
  const double give_up_at = monotonic_seconds() + kSecondsToAnswer;
  while (monotonic_seconds() < give_up_at) {
    if (std::optional<ChangeRecord> change = request.answer()) return std::move(*change);
    try {
      if (!SweepLock::is_held(folder)) {
        serve_without_scheduler(folder);
        continue;
      }
    } catch (const SweepInUse&) {  // NOLINT(bugprone-empty-catch): that one will answer.
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const auto holder = SweepLock::holder(folder);
  throw Error(
      "{}, which holds {}, has not answered in a minute. See whether `rung status` lists "
      "the change, and if not try again.",
      holder ? holder->describe() : "another rung", folder.root().string());
}

}  // namespace rung
