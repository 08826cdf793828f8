// bench-workers ADDRESS DIR
//
// Joins a sweep over gRPC as many workers whose epochs take no time, and prints when the first
// trial arrived, in monotonic seconds. Every report names a checkpoint, but only the leaders' are
// written: it is the scheduler that is being measured.

#include <fmt/format.h>

#include <list>
#include <queue>

#include "base/random.h"
#include "proto/uplink.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {
namespace {

constexpr int kWorkers = 8;
constexpr int kSlotsEach = 32;
constexpr std::size_t kLeaders = 20;

class Checkpoints {
 public:
  explicit Checkpoints(const SweepFolder& folder) : store_(folder, disk_) {}

  FileRecord save(CheckpointId id, double loss) {
    if (leaders_.size() == kLeaders && loss >= leaders_.top()) return {kWeightsFile, 1024, 1};
    leaders_.push(loss);
    if (leaders_.size() > kLeaders) leaders_.pop();
    disk_.write(store_.stage(id) / kWeightsFile, std::string(1024, 'w'));
    return store_.publish(id).front();
  }

 private:
  Disk disk_;
  CheckpointStore store_;
  std::priority_queue<double> leaders_;
};

class InstantWorker {
 public:
  InstantWorker(EventLoop& loop, const std::string& address, const SweepFolder& folder,
                Checkpoints& checkpoints, double& first_start)
      : checkpoints_(checkpoints),
        first_start_(first_start),
        uplink_(loop, address, Credentials::load(folder.runtime()), hello(),
                [this](const v1::Message& message) { on_message(message); }) {}

  // False once the scheduler has hung up.
  bool flush() {
    uplink_.flush();
    return !uplink_.end();
  }

 private:
  static v1::Hello hello() {
    v1::Hello hello;
    hello.set_host("simulated");
    hello.set_cpus(kSlotsEach);
    return hello;
  }

  void on_message(const v1::Message& message) {
    if (message.has_welcome()) {
      uplink_.link().add().mutable_ready();
    } else if (message.has_start()) {
      const v1::Start& start = message.start();
      first_start_ = std::min(first_start_, monotonic_seconds());
      training_[start.group()] = {{start.trial(), start.attempt()}, start.epoch()};
      report_next_epoch(start.group());
    } else if (message.has_verdict() && message.verdict().action() == v1::Verdict::CONTINUE) {
      report_next_epoch(message.verdict().group());
    } else if (message.has_verdict()) {
      uplink_.link().add().mutable_attempt_ended()->set_group(message.verdict().group());
    } else if (message.has_close_group()) {
      uplink_.link().add().mutable_group_closed()->set_group(message.close_group().group());
    }
  }

  void report_next_epoch(std::uint64_t group) {
    CheckpointId& id = training_[group];
    ++id.epoch;
    const double loss = Random(id.attempt.trial).uniform() + 1.0 / id.epoch;
    const FileRecord weights = checkpoints_.save(id, loss);
    v1::Report& report = *uplink_.link().add().mutable_report();
    report.set_group(group);
    report.set_trial(id.attempt.trial);
    report.set_attempt(id.attempt.number);
    report.set_epoch(id.epoch);
    report.mutable_metrics()->insert({{"val_loss", loss}, {"train_loss", 0.9 * loss}});
    v1::File& file = *report.add_files();
    file.set_name(weights.name);
    file.set_size(weights.size);
    file.set_checksum(weights.checksum);
  }

  Checkpoints& checkpoints_;
  double& first_start_;
  std::map<std::uint64_t, CheckpointId> training_;
  Uplink uplink_;
};

}  // namespace
}  // namespace rung

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const rung::SweepFolder folder(argv[2]);
  rung::EventLoop loop;
  rung::Checkpoints checkpoints(folder);
  double first_start = HUGE_VAL;
  std::list<rung::InstantWorker> workers;
  while (workers.size() < rung::kWorkers) {
    workers.emplace_back(loop, argv[1], folder, checkpoints, first_start);
  }
  for (bool joined = true; joined;) {
    loop.run_once(rung::Uplink::kTick);
    joined = false;
    for (rung::InstantWorker& worker : workers) joined |= worker.flush();
  }
  fmt::print("{}\n", first_start);
}
