#include "scheduler/service/scheduler.h"

#include <fcntl.h>

#include <csignal>

#include "base/background_thread.h"
#include "base/text.h"
#include "scheduler/requests/request_files.h"
#include "scheduler/service/dispatcher.h"
#include "scheduler/service/folder_cleaner.h"
#include "scheduler/service/worker_server.h"
#include "scheduler/setup/code_snapshot.h"
#include "scheduler/setup/frozen_code.h"
#include "storage/catalog/recovery.h"

namespace rung {
namespace {

constexpr double kSchedulerTick = 0.2;
constexpr double kSecondsToWindDown = 5;
constexpr double kSecondsBetweenChores = 10;
constexpr std::int64_t kMostTrialsToSeat = 1000;

// Disk space that comes back when the descriptor closes. A sweep that fills its disk then has room
// to record that, and `rung prune` to work.
Descriptor reserve_space(const Path& folder) {
  constexpr int kReservedBytes = 1 << 20;
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  ::fallocate(file.get(), 0, 0, kReservedBytes);  // Where either fails, we do without.
  return file;
}

// The loop that joins the parts. Each turn takes whatever has arrived, commits it in one
// transaction, and only then answers workers and deletes files.
class Scheduler {
 public:
  Scheduler(const SweepFolder& folder, CatalogWriter& catalog, const SweepSpec& spec,
            const SchedulerOptions& options, SweepObserver& observer)
      : catalog_(catalog),
        observer_(observer),
        store_(folder, disk_),
        stamp_(folder),
        recovery_(stamp_.matches(catalog.progress()) ? Recovery()
                                                     : recover_folder(catalog, folder)),
        controller_(spec, catalog, with_offloading(options.controller), wall_seconds()),
        file_server_(
            takes_invited_workers(spec, options.workers)
                ? std::make_unique<FileServer>(
                      store_, keep_code(folder, spec, catalog.settings(),
                                        std::bind_front(&SweepObserver::on_notice, &observer)))
                : nullptr),
        dispatcher_(controller_.spec(), catalog.settings(), controller_, file_server_.get()),
        listen_(address_to_listen_on(spec, options.workers)),
        server_(folder, listen_, options.workers, std::bind_front(&Scheduler::receive, this),
                file_server_.get()),
        launchers_(make_launchers(spec, options.workers, launch_site())),
        jobs_(catalog.jobs()),
        devices_(catalog.devices()) {
    freeze_code(folder, spec, catalog.settings().workdir);
    for (const std::string& notice : recovery_.notices) observer_.on_notice(notice);
    for (const TrialId trial : recovery_.untidy) controller_.mark_folder_stale(trial);
    if (options.workers.listen) observer_.on_notice(server_.instructions());
  }

  SweepProgress run() {
    act();
    observer_.on_notice({"", Notice::Kind::kStarted});
    for (; !controller_.is_halted() && !controller_.is_over(); act())
      loop_.run_once(kSchedulerTick);
    reserve_.close();
    if (signals_.received())
      observer_.on_notice(
          {"Stopping; press Ctrl-C again to stop at once.", Notice::Kind::kStopping});
    wind_down();
    retry_leftovers();
    commit();
    cleaner_.finish();
    if (cleaner_.has_leftovers()) stamp_.clear();
    launchers_.clear();
    if (const Cleanup cleanup = store_.clear_scratch(); !cleanup.rescued.empty()) {
      observer_.on_notice("scripts wrote files far above their folders; they are now in " +
                          store_.folder().lost_and_found().string());
    }
    if (file_server_ && std::filesystem::exists(file_server_->written_files())) {
      observer_.on_notice("what trials wrote beside their code on invited workers is in " +
                          file_server_->written_files().string());
    }
    record_jobs();
    controller_.close();
    observer_.on_unsaved_state(controller_.unsaved());
    return controller_.progress();
  }

 private:
  Roster& roster() { return dispatcher_.roster(); }

  ControllerOptions with_offloading(ControllerOptions options) {
    options.offload = [this](std::function<void()> work, std::function<void()> done) {
      searcher_thread_.post([this, work = std::move(work), done = std::move(done)] {
        work();
        loop_.post(done);
      });
    };
    return options;
  }

  void receive(const std::shared_ptr<ServerStream>& stream, v1::Packet packet) {
    loop_.post([this, stream, packet = std::move(packet)]() mutable {
      roster().on_packet(stream, std::move(packet), monotonic_seconds());
    });
  }

  LaunchSite launch_site() {
    return {.loop = loop_,
            .folder = store_.folder(),
            .inner_address = server_.inner_address(),
            .outer_address = server_.outer_address(),
            .invitation = server_.launchers_invitation(),
            .on_end =
                [this](const std::string& job, Cause cause, const std::string& description) {
                  for (const WorkerId id : roster().of_job(job))
                    roster().drop(id, cause, description, monotonic_seconds());
                },
            .release =
                [this](const std::string& job) {
                  for (const WorkerId id : roster().of_job(job)) dispatcher_.retire(id);
                },
            .notify = [this](const std::string& text) { observer_.on_notice(text); }};
  }

  void act() {
    const double now = monotonic_seconds();
    if (signals_.received()) controller_.halt(SweepState::kInterrupted, "");
    // Once it has halted, the askers wait for the lock and serve themselves.
    if (now - ticked_ >= kSchedulerTick && !controller_.is_halted()) heed_requests();
    if (const auto limit = controller_.spec().limits.time; limit && now - started_ >= *limit) {
      controller_.halt(SweepState::kLimited,
                       fmt::format("limits.time ({}) was reached", format_duration(*limit)));
    }
    roster().expire(now);
    dispatcher_.dispatch(now);
    for (const Notice& notice : dispatcher_.take_notices()) observer_.on_notice(notice);
    if (!controller_.can_delay_commit()) commit();
    roster().flush(now);
    if (now - ticked_ < kSchedulerTick) return;
    ticked_ = now;
    if (server_.heed_revocation()) roster().turn_away_invited();
    supply_workers();
    observer_.on_tick();
    if (now - chores_done_ < kSecondsBetweenChores) return;
    chores_done_ = now;
    retry_leftovers();
    catalog_.fold_log();
  }

  void heed_requests() {
    const auto apply = [this](const SteeringRequest& request) {
      ChangeRecord change = controller_.apply(request, wall_seconds());
      dispatcher_.on_steered();
      return change;
    };
    serve_requests(store_.folder(), catalog_, {apply, [this] { commit(); }});
  }

  void retry_leftovers() {
    for (const TrialId trial : cleaner_.take_leftovers()) controller_.mark_folder_stale(trial);
  }

  void supply_workers() {
    for (const std::string& news : dispatcher_.take_news()) {
      if (listen_) observer_.on_notice(news);
    }
    try {
      const Demand demand = dispatcher_.demand(kMostTrialsToSeat);
      for (const auto& launcher : launchers_) launcher->supply(demand);
    } catch (const Error& error) {
      controller_.halt(SweepState::kFailed, error.what());
    }
    record_jobs();
    if (auto devices = dispatcher_.devices(); devices != devices_)
      catalog_.set_devices(devices_ = std::move(devices));
    commit();
  }

  void record_jobs() {
    std::vector<JobRecord> jobs;
    for (const auto& launcher : launchers_)
      std::ranges::move(launcher->jobs(), std::back_inserter(jobs));
    if (jobs != jobs_) catalog_.set_jobs(jobs_ = std::move(jobs));
  }

  void commit() {
    const bool changes = catalog_.has_changes();
    Committed committed = controller_.commit(wall_seconds());
    if (changes) stamp_.set(controller_.progress());
    for (const Notice& notice : committed.notices) observer_.on_notice(notice);
    if (committed.bytes_to_come) warn_if_short_of(*committed.bytes_to_come);
    cleaner_.clean(std::move(committed.folders));
  }

  void warn_if_short_of(std::uint64_t bytes) {
    std::error_code unknown;
    const std::uint64_t left = std::filesystem::space(store_.folder().root(), unknown).available;
    if (unknown || bytes <= left) return;
    observer_.on_notice(fmt::format(
        "this sweep is on course to fill the disk: its checkpoints will take about {} more, and {} "
        "are free. To bound them, stop it and resume it with --set checkpoints.max_size=SIZE",
        format_bytes(bytes), format_bytes(left)));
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
    controller_.conclude(wall_seconds());
    const bool may_resume = controller_.progress().state != SweepState::kFinished;
    run_while([&] {
      for (const auto& [id, member] : roster().members()) roster().dismiss(id, may_resume);
      roster().flush(monotonic_seconds());
      return !roster().members().empty();
    });
  }

  CatalogWriter& catalog_;
  SweepObserver& observer_;
  const double started_ = monotonic_seconds();
  double ticked_ = 0;
  double chores_done_ = started_;
  EventLoop loop_;
  StopSignals signals_{loop_};
  Disk disk_;
  CheckpointStore store_;
  Descriptor reserve_ = reserve_space(store_.folder().runtime());
  CommitStamp stamp_;
  Recovery recovery_;
  Controller controller_;
  BackgroundThread searcher_thread_;  // After the controller, so that it ends first.
  std::unique_ptr<FileServer> file_server_;
  Dispatcher dispatcher_;
  FolderCleaner cleaner_{
      loop_, store_, [this](const std::string& text) { observer_.on_notice(text); },
      [this](const std::string& why) { controller_.halt(SweepState::kFailed, why); }};
  const std::optional<Endpoint> listen_;
  WorkerServer server_;
  std::vector<std::unique_ptr<Launcher>> launchers_;
  std::vector<JobRecord> jobs_;  // These two are as the catalog has them.
  std::vector<DeviceRecord> devices_;
};

}  // namespace

SweepProgress run_scheduler(const SweepFolder& folder, CatalogWriter& catalog,
                            const SweepSpec& spec, const SchedulerOptions& options,
                            SweepObserver& observer) {
  std::signal(SIGPIPE, SIG_IGN);  // A closed terminal must not end the sweep.
  keep_wall_clock_past(catalog.progress().updated);
  return Scheduler(folder, catalog, spec, options, observer).run();
}

}  // namespace rung
