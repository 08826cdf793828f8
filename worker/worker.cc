#include "worker/worker.h"

#include "base/console.h"
#include "base/errors.h"
#include "base/machine.h"
#include "base/text.h"
#include "proto/uplink.h"
#include "transfer/pieces.h"
#include "worker/footing.h"
#include "worker/rank_group.h"

namespace rung {
namespace {

constexpr double kSecondsToLeave = 5;
constexpr double kSecondsBetweenKnocks = 1;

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
         std::vector<std::string> gpus)
      : loop_(loop),
        options_(options),
        address_(Endpoint{hello.scheduler_ip(), options.address.port}.text()),
        cpus_(hello.cpus()),
        gpus_(std::move(gpus)),
        uplink_(loop, address_, credentials_for(options, hello), hello,
                [this](const v1::Message& message) { on_message(message); }),
        footing_(options.invitation ? invited_footing(options, address_, uplink_.worker())
                                    : shared_footing(SweepFolder(options.folder))),
        mailbox_(loop) {}

  ~Worker() { footing_->cancel(); }

  // Returns how the scheduler ended the conversation, unless it ended well and for good. One that
  // has not begun by `give_up_at` is broken.
  std::optional<StreamEnd> run(const StopSignals& signals, double give_up_at) {
    std::optional<double> leave_by;
    while (!uplink_.end()) {
      loop_.run_once(Uplink::kTick);
      if ((signals.received() || !fault_.empty()) && !leave_by) {
        leave_by = monotonic_seconds() + kSecondsToLeave;
        is_leaving_ = true;
        uplink_.link().add().mutable_leaving()->set_fault(fault_);
        for (auto& [id, group] : groups_) group.close(v1::AttemptEnded::PREEMPTED);
      }
      advance_groups();
      uplink_.flush();
      if (!welcomed_ && monotonic_seconds() > give_up_at) uplink_.give_up();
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
    preparer_.post([this, welcome] {
      try {
        require_open_files(open_files_for(welcome.seats() * (options_.invitation ? 2 : 1)));
        mailbox_.post(std::bind_front(&Worker::on_prepared, this, footing_->prepare(welcome)));
      } catch (const TransferRefused&) {  // NOLINT(bugprone-empty-catch): the uplink will tell why.
      } catch (const std::exception& error) {
        // Better that one worker leaves than that it fails trial after trial.
        mailbox_.post([this, why = std::string(error.what())] { fault_ = why; });
      }
    });
  }

  void on_prepared(const v1::Welcome& sweep) {
    if (is_leaving_ || dismissed_) return;
    sweep_ = sweep;
    // Pinning only helps when every CPU is ours, and ranks fill them all: otherwise we cannot know
    // which the others use, or would leave CPUs idle that the ranks' data loaders could.
    std::vector<int> cpus = allowed_cpus();
    const bool fills_all = sweep_.seats() == cpus_ / sweep_.cpus_per_rank();
    if (!sweep_.pin() || std::ssize(cpus) != cpus_ || !fills_all) cpus.clear();
    seats_.emplace(SeatAllocator::Options{.count = sweep_.seats(),
                                          .cpus = cpus,
                                          .cpus_per_rank = sweep_.cpus_per_rank(),
                                          .gpus = gpus_,
                                          .gpus_per_rank = sweep_.gpus_per_rank()});
    uplink_.link().add().mutable_ready();
    if (options_.is_child) return;
    tell_user(fmt::format("Joined the sweep {}, with room for {}", footing_->describe(),
                          counted(sweep_.seats(), "rank")));
  }

  void on_message(const v1::Message& message) {
    if (message.has_welcome()) {
      on_welcome(message.welcome());
    } else if (message.has_dismiss()) {
      dismissed_ = true;
      may_resume_ = message.dismiss().may_resume();
    } else if (message.has_open_group()) {
      const v1::OpenGroup& layout = message.open_group();
      groups_.try_emplace(layout.group(), loop_, uplink_.link(), sweep_,
                          footing_->transport_for(layout), layout,
                          seats_->take(layout.ranks_by_node(layout.node()),
                                       layout.has_first_seat() ? std::optional(layout.first_seat())
                                                               : std::nullopt));
    } else if (RankGroup* group = find(message.start())) {
      group->start(message.start());
    } else if (RankGroup* group = find(message.verdict())) {
      group->on_verdict(message.verdict());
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
      seats_->give_back(entry.second.seats());
      uplink_.link().add().mutable_group_closed()->set_group(entry.first);
      return true;
    });
  }

  EventLoop& loop_;
  const WorkerOptions& options_;
  std::string address_;
  int cpus_;
  std::vector<std::string> gpus_;
  Uplink uplink_;
  std::unique_ptr<Footing> footing_;
  v1::Welcome sweep_;
  std::optional<SeatAllocator> seats_;
  std::map<std::uint64_t, RankGroup> groups_;
  std::string fault_;
  bool welcomed_ = false;
  bool is_leaving_ = false;
  bool dismissed_ = false;
  bool may_resume_ = false;
  Mailbox mailbox_;
  BackgroundThread preparer_;
};

void pause_for_scheduler(EventLoop& loop, const StopSignals& signals) {
  const double end = monotonic_seconds() + kSecondsBetweenKnocks;
  while (!signals.received() && monotonic_seconds() < end) loop.run_once(Uplink::kTick);
}

}  // namespace

WorkerExit run_worker(const WorkerOptions& options) {
  require_open_files(open_files_for(0));
  const auto [gpus, gpu_fault] = visible_gpus();
  v1::Hello hello;
  hello.set_gpu_fault(gpu_fault);
  hello.set_host(host_name());
  hello.set_job(options.job);
  hello.set_cpus(options.cpus ? *options.cpus : usable_cpus());
  hello.set_gpus(static_cast<int>(gpus.size()));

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
    const std::optional<StreamEnd> end = worker.run(signals, give_up_at);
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
      pause_for_scheduler(loop, signals);  // To go, or it would only dismiss us again.
    } else if (worker.was_welcomed()) {
      // Our trials have gone to others by now. The break may yet mend, and then we are a new
      // worker.
      tell_user(fmt::format("rung: {}; dropping all work and joining again", end->message));
      alone_since = monotonic_seconds();
    } else if (!options.invitation || monotonic_seconds() > give_up_at) {
      throw Error(end->message);
    } else if (!std::exchange(has_complained, true)) {
      tell_user(fmt::format("rung: {}; still trying", end->message));
    }
  }
  return signals.received() ? WorkerExit::kSignalled : WorkerExit::kDismissed;
}

}  // namespace rung
