#include "worker/worker.h"

#include "base/console.h"
#include "base/errors.h"
#include "base/machine.h"
#include "base/memory.h"
#include "base/text.h"
#include "proto/uplink.h"
#include "transfer/pieces.h"
#include "worker/attempt/rank_group.h"
#include "worker/workspace.h"

namespace rung {
namespace {

constexpr double kSecondsToLeave = 5;
constexpr double kSecondsBetweenTries = 1;
constexpr double kSecondsBeforeComplaining = 3;
// Measurements come quickly at first, while the scheduler waits for them to add trials.
constexpr double kFirstPauseInMeasuring = 0.1;
constexpr double kLongestPauseInMeasuring = 1;
constexpr double kSecondsToSlowDown = 60;

Credentials credentials_for(const WorkerOptions& options, const v1::Hello& hello) {
  if (options.invitation) return options.invitation->credentials();
  const SweepFolder folder(options.folder);
  if (!std::filesystem::exists(folder.catalog())) {
    throw InputError(
        "this host ({}) does not see the sweep folder at {}. If it is on a shared file "
        "system, --dir names it; if not, use --invite.",
        hello.host(), folder.root().string());
  }
  Credentials credentials;
  try {
    credentials = Credentials::load(folder.runtime());
  } catch (const InputError& error) {
    throw InputError("the sweep in {} is not running, or is another user's: {}",
                     folder.root().string(), error.what());
  }
  if (!credentials.uses_tls() && !is_loopback(hello.own_ip())) {
    throw InputError(
        "the sweep in {} takes workers only over loopback; to open it to other hosts, run it with "
        "--listen 0.0.0.0:{}.",
        folder.root().string(), options.address.port);
  }
  return credentials;
}

// One worker as the scheduler knows it: from its hello until either side gives up on the other.
class Worker {
 public:
  Worker(EventLoop& loop, const WorkerOptions& options, const v1::Hello& hello,
         const VisibleGpus& gpus)
      : loop_(loop),
        options_(options),
        address_(Endpoint{hello.scheduler_ip(), options.address.port}.text()),
        cpus_(hello.cpus()),
        gpus_(gpus),
        meter_(gpus.gpus, cpus_),
        uplink_(loop, address_, credentials_for(options, hello), hello,
                [this](const v1::Message& message) { on_message(message); }),
        workspace_(options.invitation ? invited_workspace(options, address_, uplink_.worker())
                                      : shared_workspace(SweepFolder(options.folder))),
        mailbox_(loop) {}

  ~Worker() { workspace_->cancel(); }

  // Returns how the scheduler ended the conversation, unless it ended well and for good. One that
  // has not begun by `give_up_at` is broken. If it is slow to begin, the user is told why, unless
  // `has_complained` is set already.
  std::optional<StreamEnd> run(const StopSignals& signals, double give_up_at,
                               bool& has_complained) {
    const double complain_at = monotonic_seconds() + kSecondsBeforeComplaining;
    std::optional<double> leave_by;
    while (!uplink_.end()) {
      loop_.run_once(std::clamp(measure_at_ - monotonic_seconds(), 0., Uplink::kTick));
      if ((signals.received() || !fault_.empty()) && !leave_by) {
        leave_by = monotonic_seconds() + kSecondsToLeave;
        is_leaving_ = true;
        uplink_.link().add().mutable_leaving()->set_fault(fault_);
        for (auto& [id, group] : groups_) group.close(v1::AttemptEnded::PREEMPTED);
      }
      advance_groups();
      measure_if_due();
      uplink_.flush();
      if (!welcomed_ && monotonic_seconds() > give_up_at) uplink_.give_up();
      if (!welcomed_ && !options_.is_child && monotonic_seconds() > complain_at &&
          !std::exchange(has_complained, true)) {
        tell_user(fmt::format("rung: {}; still trying", uplink_.trouble()));
      }
      if (dismissed_ && !leave_by) leave_by = monotonic_seconds() + 1;
      if (leave_by && (!welcomed_ || monotonic_seconds() > *leave_by)) break;
    }
    if (!fault_.empty()) throw Error(fault_);
    if (may_resume_ && !signals.received()) return StreamEnd();
    return leave_by ? std::nullopt : uplink_.end();
  }

  bool was_welcomed() const { return welcomed_; }
  bool was_dismissed() const { return dismissed_; }

 private:
  void on_welcome(const v1::Welcome& welcome) {
    welcomed_ = true;
    if (options_.is_child) uplink_.never_give_up();
    background_.post([this, welcome] {
      try {
        require_open_files(open_files_for(welcome.seats() * (options_.invitation ? 2 : 1)));
        const v1::Welcome sweep = workspace_->prepare(welcome);
        const auto mps = std::make_shared<MpsDaemons>(
            gpus_.gpus,
            MpsDaemons::Options{.allowed = sweep.allows_mps(), .wanted = sweep.shares_gpus()});
        mailbox_.post(std::bind_front(&Worker::on_prepared, this, sweep, mps));
      } catch (const TransferRefused&) {  // NOLINT(bugprone-empty-catch): the uplink will tell why.
      } catch (const std::exception& error) {
        // Better that one worker leaves than that it fails trial after trial.
        mailbox_.post([this, why = std::string(error.what())] { fault_ = why; });
      }
    });
  }

  void on_prepared(const v1::Welcome& sweep, std::shared_ptr<MpsDaemons> mps) {
    if (is_leaving_ || dismissed_) return;
    sweep_ = sweep;
    if (epoch_timeout_) sweep_.set_epoch_timeout(*epoch_timeout_);
    mps_ = std::move(mps);
    // Pinning only helps when every CPU is ours, and ranks fill them all: otherwise we cannot know
    // which the others use, or would leave CPUs idle that the ranks' data loaders could.
    cpus_to_pin_ = allowed_cpus();
    const bool fills_all = sweep_.seats() == cpus_ / sweep_.cpus_per_rank();
    if (!sweep_.pin() || std::ssize(cpus_to_pin_) != cpus_ || !fills_all) cpus_to_pin_.clear();
    v1::Ready& ready = *uplink_.link().add().mutable_ready();
    ready.set_memory(host_memory().total);
    ready.set_mps_fault(mps_->fault());
    *ready.mutable_usage() = with_mps(meter_.at_start());
    prepared_at_ = monotonic_seconds();
    measure_at_ = prepared_at_ + kFirstPauseInMeasuring;
    if (options_.is_child) return;
    tell_user(fmt::format("Joined the sweep {}, with room for {}", workspace_->describe(),
                          counted(sweep_.seats(), "rank")));
  }

  void on_message(const v1::Message& message) {
    if (message.has_welcome()) {
      on_welcome(message.welcome());
    } else if (message.has_dismiss()) {
      dismissed_ = true;
      may_resume_ = message.dismiss().may_resume();
      // Before the scheduler hears back, so that no daemon outlasts its command.
      if (groups_.empty()) mps_.reset();
    } else if (message.has_limits()) {
      sweep_.set_epoch_timeout(*(epoch_timeout_ = message.limits().epoch_timeout()));
    } else if (message.has_unpin()) {
      cpus_to_pin_.clear();
      for (auto& [id, group] : groups_) group.unpin();
    } else if (message.has_open_group()) {
      const v1::OpenGroup& layout = message.open_group();
      groups_.try_emplace(
          layout.group(), loop_, uplink_.link(), sweep_, workspace_->transport_for(layout), layout,
          seats_of(layout, {cpus_to_pin_, sweep_.cpus_per_rank(), gpus_, *mps_}), kills_);
    } else if (RankGroup* group = find(message.start())) {
      group->start(message.start());
    } else if (RankGroup* group = find(message.verdict())) {
      group->on_verdict(message.verdict());
    } else if (RankGroup* group = find(message.asked_value())) {
      group->on_answer(message.asked_value());
    } else if (RankGroup* group = find(message.close_group())) {
      group->close(v1::AttemptEnded::INTERRUPTED);
    } else if (RankGroup* group = find(message.from_rank())) {
      group->on_rank_event(message.from_rank());
    } else if (RankGroup* group = find(message.to_ranks())) {
      group->on_leader(message.to_ranks());
    }
  }

  // Null if the group has closed, or if the message is of another kind: groups count from 1.
  template <typename Message>
  RankGroup* find(const Message& message) {
    const auto found = groups_.find(message.group());
    return found == groups_.end() ? nullptr : &found->second;
  }

  void advance_groups() {
    for (auto& [id, group] : groups_) group.advance();
    std::erase_if(groups_, [this](const auto& entry) {
      if (!entry.second.is_closed()) return false;
      uplink_.link().add().mutable_group_closed()->set_group(entry.first);
      return true;
    });
  }

  v1::Usage with_mps(v1::Usage usage) const {
    static_assert(static_cast<int>(MpsDaemons::Kind::kSite) == v1::Usage::SITE);
    for (int gpu = 0; gpu < usage.gpus_size(); ++gpu) {
      usage.mutable_gpus(gpu)->set_mps(static_cast<v1::Usage::Mps>(mps_->kind_on(gpu)));
    }
    return usage;
  }

  void measure_if_due() {
    const double began = monotonic_seconds();
    const bool is_awaited = std::ranges::any_of(
        groups_, [](const auto& entry) { return entry.second.awaits_measurement(); });
    if (std::isinf(measure_at_) || (began < measure_at_ && !is_awaited)) return;
    measure_at_ = INFINITY;  // Until this one is done.
    std::vector<UsageMeter::Subject> subjects;
    for (auto& [id, group] : groups_) {
      subjects.push_back(group.to_measure());
      group.on_measurement_begun();
    }
    background_.post([this, subjects = std::move(subjects), began] {
      mailbox_.post(std::bind_front(&Worker::on_measured, this, meter_.measure(subjects), began));
    });
  }

  void on_measured(const v1::Usage& usage, double began) {
    if (dismissed_) return;
    *uplink_.link().add().mutable_usage() = with_mps(usage);
    for (auto& [id, group] : groups_) group.on_measured();
    const double now = monotonic_seconds();
    kills_.look(now);
    const double slowed = std::min((now - prepared_at_) / kSecondsToSlowDown, 1.);
    measure_at_ =
        now + std::max(2 * (now - began), std::lerp(kFirstPauseInMeasuring,
                                                    kLongestPauseInMeasuring, slowed * slowed));
  }

  EventLoop& loop_;
  const WorkerOptions& options_;
  std::string address_;
  int cpus_;
  const VisibleGpus& gpus_;
  UsageMeter meter_;  // For the background thread, once the worker is prepared.
  KernelKills kills_;
  Uplink uplink_;
  std::unique_ptr<Workspace> workspace_;
  v1::Welcome sweep_;
  std::optional<double> epoch_timeout_;  // If it has changed since the welcome.
  std::vector<int> cpus_to_pin_;
  double prepared_at_ = 0;
  double measure_at_ = INFINITY;
  std::shared_ptr<MpsDaemons> mps_;  // Before the groups, so that it ends after them.
  std::map<std::uint64_t, RankGroup> groups_;
  std::string fault_;
  bool welcomed_ = false;
  bool is_leaving_ = false;
  bool dismissed_ = false;
  bool may_resume_ = false;
  Mailbox mailbox_;
  BackgroundThread background_;
};

void pause_for_scheduler(EventLoop& loop, const StopSignals& signals) {
  const double end = monotonic_seconds() + kSecondsBetweenTries;
  while (!signals.received() && monotonic_seconds() < end) loop.run_once(Uplink::kTick);
}

}  // namespace

WorkerExit run_worker(const WorkerOptions& options) {
  require_open_files(open_files_for(0));
  const VisibleGpus gpus = visible_gpus();
  v1::Hello hello;
  hello.set_gpu_fault(gpus.fault);
  hello.set_host(host_name());
  hello.set_job(options.job);
  hello.set_cpus(options.cpus ? *options.cpus : usable_cpus());
  for (const Gpu& gpu : gpus.gpus) {
    v1::Gpu& offered = *hello.add_gpus();
    offered.set_name(gpu.name);
    offered.set_model(gpu.model);
    offered.set_memory(gpu.memory);
    offered.set_exclusive(gpu.is_exclusive);
    offered.set_slice(gpu.is_slice);
  }

  EventLoop loop;
  const StopSignals signals(loop);
  double alone_since = monotonic_seconds();
  bool has_complained = false;
  while (!signals.received()) {
    const double give_up_at = alone_since + options.wait;
    try {
      hello.set_scheduler_ip(resolve_host(options.address.host));
      hello.set_own_ip(own_ip_towards(hello.scheduler_ip()));
    } catch (const Error& error) {
      if (!options.invitation || monotonic_seconds() > give_up_at) throw;
      if (!std::exchange(has_complained, true)) tell_user(fmt::format("rung: {}", error.what()));
      pause_for_scheduler(loop, signals);
      continue;
    }
    Worker worker(loop, options, hello, gpus);
    const std::optional<StreamEnd> end = worker.run(signals, give_up_at, has_complained);
    if (!end) break;
    if (end->kind == StreamEnd::Kind::kRefused) {
      throw Error(
          "cannot join {} with {}; refused: {}", options.address.text(),
          options.invitation ? "this invitation" : "the sweep folder " + options.folder.string(),
          end->message);
    }
    if (worker.was_dismissed()) {
      tell_user("The sweep has stopped; waiting for it to be resumed");
      alone_since = monotonic_seconds();
      has_complained = true;
      pause_for_scheduler(loop, signals);  // Until it has gone, or it would dismiss us again.
    } else if (worker.was_welcomed()) {
      // Its trials have gone to other workers by now, so it joins again as a new one.
      tell_user(fmt::format("rung: {}; dropping all work and joining again", end->message));
      alone_since = monotonic_seconds();
    } else if (!options.invitation || monotonic_seconds() > give_up_at) {
      throw Error(end->message);
    }
  }
  return signals.received() ? WorkerExit::kSignalled : WorkerExit::kDismissed;
}

}  // namespace rung
