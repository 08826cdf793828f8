#include "scheduler/scheduler.h"

#include <csignal>

#include "base/background_thread.h"
#include "base/text.h"
#include "scheduler/service/dispatcher.h"

namespace rung {
namespace {

constexpr double kSchedulerTick = 0.2;
constexpr double kSecondsToWindDown = 5;
constexpr std::int64_t kMostTrialsToSeat = 1000;

// The loop that joins the parts. Each turn takes whatever has arrived, commits it in one
// transaction, and only then answers workers and deletes files.
class Scheduler {
 public:
  Scheduler(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
            const SchedulerOptions& options, SweepObserver& observer)
      : catalog_(catalog),
        spec_(spec),
        observer_(observer),
        store_(folder, disk_),
        controller_(spec, catalog, options.controller, wall_seconds()),
        dispatcher_(spec, catalog.settings(), controller_),
        server_(
            "127.0.0.1:0", Credentials::create(folder.runtime()),
            [this](const auto& stream, v1::Packet packet) { receive(stream, std::move(packet)); }),
        launcher_(make_launcher(spec, options.workers,
                                {loop_, folder, fmt::format("127.0.0.1:{}", server_.port()),
                                 std::bind_front(&Scheduler::on_job_end, this)})) {}

  ~Scheduler() { Credentials::remove(store_.folder().runtime()); }

  SweepProgress run() {
    for (act(); !controller_.is_halted() && !controller_.is_over(); act()) {
      loop_.run_once(kSchedulerTick);
    }
    wind_down();
    controller_.conclude(wall_seconds());
    commit();
    janitor_.reset();
    controller_.close();
    return controller_.progress();
  }

 private:
  Roster& roster() { return dispatcher_.roster(); }

  void receive(const std::shared_ptr<ServerStream>& stream, v1::Packet packet) {
    loop_.post([this, stream, packet = std::move(packet)]() mutable {
      roster().on_packet(stream, std::move(packet), monotonic_seconds());
    });
  }

  void on_job_end(const std::string& job, Cause cause, const std::string& description) {
    std::vector<WorkerId> workers;
    for (const auto& [id, member] : roster().members()) {
      if (member.hello.job() == job) workers.push_back(id);
    }
    for (const WorkerId id : workers) roster().drop(id, cause, description);
  }

  void act() {
    const double now = monotonic_seconds();
    if (signals_.received()) controller_.halt(SweepState::kInterrupted, "");
    if (spec_.limits.time && now - started_ >= *spec_.limits.time) {
      controller_.halt(SweepState::kLimited, fmt::format("limits.time ({}) was reached",
                                                         format_duration(*spec_.limits.time)));
    }
    roster().expire(now);
    dispatcher_.dispatch();
    commit();
    roster().flush(now);
    if (now - ticked_ < kSchedulerTick) return;
    ticked_ = now;
    supply_workers();
    observer_.on_tick(catalog_);
  }

  void supply_workers() {
    std::vector<std::string> jobs;
    for (const auto& [id, member] : roster().members()) jobs.push_back(member.hello.job());
    try {
      launcher_->supply(dispatcher_.seats_wanted(kMostTrialsToSeat), jobs);
    } catch (const Error& error) {
      controller_.halt(SweepState::kFailed, error.what());
    }
  }

  void commit() {
    Committed committed = controller_.commit(wall_seconds());
    for (const std::string& notice : committed.notices) observer_.on_notice(notice);
    if (committed.folders.empty()) return;
    janitor_->post([this, folders = std::move(committed.folders)] {
      for (const TrialContents& contents : folders) {
        try {
          store_.tidy(contents);
        } catch (const std::exception& error) {
          loop_.post([this, why = std::string(error.what())] {
            controller_.halt(SweepState::kFailed, why);
          });
        }
      }
    });
  }

  // Reports that are already on their way still get in.
  void wind_down() {
    const double deadline = monotonic_seconds() + kSecondsToWindDown;
    const auto run_while = [&](const auto& condition) {
      for (act(); condition() && monotonic_seconds() < deadline; act())
        loop_.run_once(kSchedulerTick);
    };
    dispatcher_.close_all_groups();
    run_while([this] { return dispatcher_.has_groups(); });
    run_while([this] {
      for (const auto& [id, member] : roster().members()) roster().dismiss(id);
      roster().flush(monotonic_seconds());
      return !roster().members().empty();
    });
  }

  CatalogWriter& catalog_;
  const SweepSpec& spec_;
  SweepObserver& observer_;
  const double started_ = monotonic_seconds();
  double ticked_ = 0;
  EventLoop loop_;
  StopSignals signals_{loop_};
  Disk disk_;
  CheckpointStore store_;
  Controller controller_;
  Dispatcher dispatcher_;
  std::optional<BackgroundThread> janitor_{std::in_place};
  Server server_;
  std::unique_ptr<Launcher> launcher_;
};

}  // namespace

SweepProgress run_scheduler(const SweepFolder& folder, CatalogWriter& catalog,
                            const SweepSpec& spec, const SchedulerOptions& options,
                            SweepObserver& observer) {
  // A closed terminal or a file size limit should be an error to handle, not sudden death.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return Scheduler(folder, catalog, spec, options, observer).run();
}

}  // namespace rung
