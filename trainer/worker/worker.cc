#include "trainer/worker/worker.h"

#include "base/errors.h"
#include "base/machine.h"
#include "proto/uplink.h"
#include "trainer/worker/group.h"

namespace rung {
namespace {

constexpr double kSecondsToLeave = 5;

// One worker as the scheduler knows it: from its hello until either side gives up on the other.
class Worker {
 public:
  Worker(EventLoop& loop, const WorkerOptions& options)
      : loop_(loop),
        store_(SweepFolder(options.folder), disk_),
        cpus_(options.cpus.value_or(usable_cpus())),
        gpus_(visible_gpus()),
        uplink_(loop, options.address, Credentials::load(store_.folder().runtime()),
                hello(options.job), [this](const v1::Message& message) { on_message(message); }) {}

  // Returns how the scheduler ended the conversation, unless it ended well.
  std::optional<StreamEnd> run(const StopSignals& signals) {
    std::optional<double> leave_by;
    while (!uplink_.end()) {
      loop_.run_once(Uplink::kTick);
      if (signals.received() && !leave_by) {
        leave_by = monotonic_seconds() + kSecondsToLeave;
        uplink_.link().add().mutable_leaving();
        for (auto& [id, group] : groups_) group.close(v1::AttemptEnded::PREEMPTED);
      }
      advance_groups();
      uplink_.flush();
      if (dismissed_ && !leave_by) leave_by = monotonic_seconds() + 1;
      if (leave_by && (!seats_ || monotonic_seconds() > *leave_by)) break;
    }
    return leave_by ? std::nullopt : uplink_.end();
  }

  bool was_welcomed() const { return seats_.has_value(); }

 private:
  v1::Hello hello(const std::string& job) const {
    v1::Hello hello;
    hello.set_host(host_name());
    hello.set_job(job);
    hello.set_cpus(cpus_);
    hello.set_gpus(static_cast<int>(gpus_.size()));
    return hello;
  }

  void on_welcome(const v1::Welcome& welcome) {
    sweep_ = welcome;
    // Pinning only helps when every CPU is ours: otherwise we cannot know which the others use.
    std::vector<int> cpus = allowed_cpus();
    if (!sweep_.pin() || std::ssize(cpus) != cpus_) cpus.clear();
    seats_.emplace(Seats::Options{.count = sweep_.seats(),
                                  .cpus = cpus,
                                  .cpus_per_rank = sweep_.cpus_per_rank(),
                                  .gpus = gpus_,
                                  .gpus_per_rank = sweep_.gpus_per_rank()});
  }

  void on_message(const v1::Message& message) {
    if (message.has_welcome()) {
      on_welcome(message.welcome());
    } else if (message.has_dismiss()) {
      dismissed_ = true;
    } else if (message.has_open_group()) {
      const v1::OpenGroup& layout = message.open_group();
      groups_.try_emplace(layout.group(), loop_, uplink_.link(), sweep_, store_, layout,
                          seats_->take(layout.ranks_by_node(layout.node())));
    } else if (Group* group = find(message.start())) {
      group->start(message.start());
    } else if (Group* group = find(message.verdict())) {
      group->on_verdict(message.verdict());
    } else if (Group* group = find(message.close_group())) {
      group->close(v1::AttemptEnded::INTERRUPTED);
    } else if (Group* group = find(message.from_rank())) {
      group->on_rank_event(message.from_rank());
    } else if (Group* group = find(message.to_ranks())) {
      group->on_leader_line(message.to_ranks().line());
    }
  }

  // Null if the group has closed, or if the message is of another kind: groups count from 1.
  template <typename Message>
  Group* find(const Message& message) {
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
  Disk disk_;
  CheckpointStore store_;
  int cpus_;
  std::vector<std::string> gpus_;
  Uplink uplink_;
  v1::Welcome sweep_;
  std::optional<Seats> seats_;
  std::map<std::uint64_t, Group> groups_;
  bool dismissed_ = false;
};

}  // namespace

void run_worker(const WorkerOptions& options) {
  EventLoop loop;
  const StopSignals signals(loop);
  while (true) {
    Worker worker(loop, options);
    const std::optional<StreamEnd> end = worker.run(signals);
    if (!end) return;
    if (end->kind == StreamEnd::Kind::kRefused)
      throw Error("the scheduler refused: {}", end->message);
    if (!worker.was_welcomed()) throw Error(end->message);
    // Our trials have gone to others by now. The break may yet mend, and then we are a new worker.
    fmt::print(stderr, "rung: {}; dropping all work and joining again\n", end->message);
  }
}

}  // namespace rung
