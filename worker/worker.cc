#include "worker/worker.h"

#include "base/console.h"
#include "base/errors.h"
#include "base/machine.h"
#include "base/text.h"
#include "proto/uplink.h"
#include "worker/rank_group.h"

namespace rung {
namespace {

constexpr double kSecondsToLeave = 5;

Credentials credentials_for(const WorkerOptions& options, const v1::Hello& hello) {
  const SweepFolder folder(options.folder);
  if (!std::filesystem::exists(folder.catalog())) {
    throw InputError(
        "this host ({}) does not see the sweep folder at {}. Workers need it on a shared file "
        "system; --dir names it.",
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

// Throws Error if this host lacks the folder or the program that the sweep's trials need.
Path find_workdir(const v1::Welcome& sweep, const SweepFolder& folder) {
  Path workdir = sweep.workdir();
  if (!std::filesystem::is_directory(workdir)) {
    // Mere nearness, such as "../..", would match any folder.
    const Path nearby = (folder.root() / sweep.relative_workdir() / "").lexically_normal();
    if (nearby.parent_path().filename() != workdir.filename() ||
        !std::filesystem::is_directory(nearby)) {
      throw Error("this host does not see {}, where the sweep's code and data are.",
                  workdir.string());
    }
    workdir = nearby.parent_path();
  }
  if (sweep.command().empty()) {
    sibling_program("rung-trainer");  // Throws, as under the wheel, before any trial can fail.
  } else if (!find_program(sweep.command(0), workdir)) {
    throw Error("cannot find the program '{}' on this host; check the worker's PATH.",
                sweep.command(0));
  }
  return workdir;
}

// One worker as the scheduler knows it: from its hello until either side gives up on the other.
class Worker {
 public:
  Worker(EventLoop& loop, const WorkerOptions& options, const v1::Hello& hello,
         std::vector<std::string> gpus)
      : loop_(loop),
        options_(options),
        store_(SweepFolder(options.folder), disk_),
        cpus_(hello.cpus()),
        gpus_(std::move(gpus)),
        uplink_(loop, Endpoint{hello.scheduler_ip(), options.address.port}.text(),
                credentials_for(options, hello), hello,
                [this](const v1::Message& message) { on_message(message); }) {}

  // Returns how the scheduler ended the conversation, unless it ended well.
  std::optional<StreamEnd> run(const StopSignals& signals) {
    std::optional<double> leave_by;
    while (!uplink_.end()) {
      loop_.run_once(Uplink::kTick);
      if ((signals.received() || !fault_.empty()) && !leave_by) {
        leave_by = monotonic_seconds() + kSecondsToLeave;
        uplink_.link().add().mutable_leaving()->set_fault(fault_);
        for (auto& [id, group] : groups_) group.close(v1::AttemptEnded::PREEMPTED);
      }
      advance_groups();
      uplink_.flush();
      if (dismissed_ && !leave_by) leave_by = monotonic_seconds() + 1;
      if (leave_by && (!welcomed_ || monotonic_seconds() > *leave_by)) break;
    }
    if (!fault_.empty()) throw Error(fault_);
    return leave_by ? std::nullopt : uplink_.end();
  }

  bool was_welcomed() const { return welcomed_; }

 private:
  void on_welcome(const v1::Welcome& welcome) {
    welcomed_ = true;
    if (options_.is_child) uplink_.never_give_up();
    sweep_ = welcome;
    try {
      require_open_files(open_files_for(welcome.seats()));
      sweep_.set_workdir(find_workdir(welcome, store_.folder()).string());
    } catch (const Error& error) {
      fault_ = error.what();  // Better that one worker leaves than that it fails trial after trial.
      return;
    }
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
    tell_user(fmt::format("Joined the sweep in {}, with room for {}",
                          store_.folder().root().string(), counted(sweep_.seats(), "rank")));
  }

  void on_message(const v1::Message& message) {
    if (message.has_welcome()) {
      on_welcome(message.welcome());
    } else if (message.has_dismiss()) {
      dismissed_ = true;
    } else if (message.has_open_group()) {
      const v1::OpenGroup& layout = message.open_group();
      groups_.try_emplace(layout.group(), loop_, uplink_.link(), sweep_, store_, layout,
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
      group->on_leader_line(message.to_ranks().line());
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
  Disk disk_;
  CheckpointStore store_;
  int cpus_;
  std::vector<std::string> gpus_;
  Uplink uplink_;
  v1::Welcome sweep_;
  std::optional<SeatAllocator> seats_;
  std::map<std::uint64_t, RankGroup> groups_;
  std::string fault_;
  bool welcomed_ = false;
  bool dismissed_ = false;
};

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
  hello.set_scheduler_ip(resolve_host(options.address.host));
  hello.set_own_ip(own_ip_towards(hello.scheduler_ip()));

  EventLoop loop;
  const StopSignals signals(loop);
  while (true) {
    Worker worker(loop, options, hello, gpus);
    const std::optional<StreamEnd> end = worker.run(signals);
    if (!end) return signals.received() ? WorkerExit::kSignalled : WorkerExit::kDismissed;
    if (end->kind == StreamEnd::Kind::kRefused) {
      throw Error("cannot join {} with the sweep folder {}; refused: {}", options.address.text(),
                  options.folder.string(), end->message);
    }
    if (!worker.was_welcomed()) throw Error(end->message);
    // Our trials have gone to others by now. The break may yet mend, and then we are a new worker.
    tell_user(fmt::format("rung: {}; dropping all work and joining again", end->message));
  }
}

}  // namespace rung
