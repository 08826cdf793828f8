#pragma once

#include <gtest/gtest.h>

#include <cmath>

#include "scheduler/service/dispatcher.h"

namespace rung {

inline constexpr double kGiB = 1 << 30;

// Training steps a second on one GPU, summed over 1, 4 and 16 processes.
struct Rates {
  std::array<double, 3> plain;
  std::array<double, 3> under_mps;

  double at(int processes, bool mps) const {
    const std::array<double, 3>& rates = mps ? under_mps : plain;
    const double place = std::min(std::log2(processes) / 2, 2.);
    const int below = std::min(static_cast<int>(place), 1);
    return rates[below] * std::pow(rates[below + 1] / rates[below], place - below);
  }
};

// What one rank of a configuration does. Memory is in GiB.
struct Behaviour {
  double steps = 100;     // In each epoch.
  double gpu_memory = 1;  // With 0 it uses no GPU, and does a step a second.
  double memory = 1;
  int grows_at = 1;  // Before that epoch it has a tenth of both.
  int faults_at = 0;
};

struct SimulatedProgram {
  Rates rates;
  double seconds_to_import = 9;
  double seconds_to_start = 2;  // CUDA's context, the data, and the first slow steps.
  std::function<Behaviour(const Json& config)> behaviour = [](const Json&) { return Behaviour(); };
};

struct Machine {
  int cpus = 16;
  double memory = 128;
  std::vector<double> gpus = {79};
  bool mps = true;
};

// A worker that exists only as numbers, and that speaks to a real dispatcher.
class SimulatedWorker : public ServerStream {
 public:
  SimulatedWorker(WorkerId id, Machine machine, const SimulatedProgram& program)
      : others(machine.gpus.size()), id_(id), machine_(std::move(machine)), program_(program) {}

  std::vector<double> others;  // What other processes hold of each GPU.

  WorkerId id() const { return id_; }
  int trials_on(int gpu) const {
    return static_cast<int>(std::ranges::count_if(groups_, [gpu](const auto& entry) {
      return entry.second.start && entry.second.ranks_on(gpu) > 0;
    }));
  }
  int trials() const {
    return static_cast<int>(std::ranges::count_if(
        groups_, [](const auto& entry) { return entry.second.start.has_value(); }));
  }

  std::int64_t mps_clients() const {
    return std::ranges::count_if(groups_,
                                 [](const auto& entry) { return entry.second.layout.mps(); });
  }

  void send(v1::Packet packet) override {
    for (const v1::Message& message : link_.receive(std::move(packet))) obey(message);
  }
  void close(const StreamEnd& /*how*/) override {}

  // Lets time pass, and returns what it then has to say.
  v1::Packet run(double seconds) {
    now_ += seconds;
    for (auto& [id, group] : groups_) train(group, seconds);
    std::erase_if(groups_, [this](const auto& entry) {
      if (entry.second.is_dead) link_.add().mutable_group_closed()->set_group(entry.first);
      return entry.second.is_dead;
    });
    if (is_welcome_ && now_ >= measure_at_) *link_.add().mutable_usage() = measure();
    v1::Packet packet = link_.take_packet();
    if (!std::exchange(has_greeted_, true)) *packet.mutable_hello() = hello();
    return packet;
  }

 private:
  static constexpr double kIdleMemory = 0.4;  // Of each rank.

  struct Group {
    v1::OpenGroup layout;
    double ready_at = 0;
    bool is_ready = false;
    bool is_dead = false;
    int attempts = 0;
    double memory = kIdleMemory;  // These two are for each rank.
    double gpu_memory = 0;

    std::optional<v1::Start> start;
    Behaviour behaviour;
    int epoch = 0;
    double starting = 0;  // The seconds left of that.
    double steps_left = 0;
    bool awaits_verdict = false;

    int ranks_on(int gpu) const {
      return static_cast<int>(std::ranges::count_if(layout.seats(), [gpu](const auto& seat) {
        return std::ranges::count(seat.gpus(), gpu) > 0;
      }));
    }
    bool uses_gpu() const { return behaviour.gpu_memory > 0 && layout.seats(0).gpus_size() > 0; }
    bool computes() const { return start && starting <= 0 && steps_left > 0 && !is_dead; }
  };

  v1::Hello hello() const {
    v1::Hello hello;
    hello.set_version(RUNG_VERSION);
    hello.set_worker(id_);
    hello.set_host(fmt::format("host{}", id_));
    hello.set_own_ip("127.0.0.1");
    hello.set_cpus(machine_.cpus);
    for (const double memory : machine_.gpus) {
      v1::Gpu& gpu = *hello.add_gpus();
      gpu.set_name(std::to_string(hello.gpus_size() - 1));
      gpu.set_model(fmt::format("{} GiB", memory));
      gpu.set_memory(std::llround(memory * kGiB));
    }
    return hello;
  }

  double free_memory() const {
    double free = machine_.memory;
    for (const auto& [id, group] : groups_)
      free -= group.is_dead ? 0 : group.memory * group.layout.seats_size();
    return free;
  }

  double free_on(int gpu) const {
    double free = machine_.gpus[gpu] - others[gpu];
    for (const auto& [id, group] : groups_)
      free -= group.is_dead ? 0 : group.gpu_memory * group.ranks_on(gpu);
    return free;
  }

  v1::Usage measure() {
    measure_at_ = now_ + 0.15;
    v1::Usage usage;
    usage.set_free_memory(std::llround(std::max(free_memory(), 0.) * kGiB));
    for (int gpu = 0; gpu < std::ssize(machine_.gpus); ++gpu) {
      usage.add_gpus()->set_free_memory(std::llround(std::max(free_on(gpu), 0.) * kGiB));
      usage.mutable_gpus(gpu)->set_mps(has_mps_ ? v1::Usage::PRIVATE : v1::Usage::NO_MPS);
    }
    for (const auto& [id, group] : groups_) {
      v1::Usage::OfGroup& own = *usage.add_groups();
      own.set_group(id);
      own.set_attempts(group.attempts);
      if (group.is_dead) continue;
      own.set_memory(std::llround(group.memory * group.layout.seats_size() * kGiB));
      for (int gpu = 0; gpu < std::ssize(machine_.gpus); ++gpu) {
        (*own.mutable_gpu_memory())[gpu] =
            std::llround(group.gpu_memory * group.ranks_on(gpu) * kGiB);
      }
    }
    return usage;
  }

  void obey(const v1::Message& message) {
    if (message.has_welcome()) {
      is_welcome_ = true;
      has_mps_ = machine_.mps && message.welcome().allows_mps() && message.welcome().shares_gpus();
      v1::Ready& ready = *link_.add().mutable_ready();
      ready.set_memory(std::llround(machine_.memory * kGiB));
      *ready.mutable_usage() = measure();
    } else if (message.has_open_group()) {
      open(message.open_group());
    } else if (Group* group = find(message.start().group())) {
      EXPECT_FALSE(group->start) << "a busy group was given a trial";
      group->start = message.start();
      group->behaviour = program_.behaviour(Json::parse(message.start().config()));
      group->epoch = message.start().epoch();
      group->starting = program_.seconds_to_start;
      group->steps_left = 0;
      ++group->attempts;
    } else if (Group* group = find(message.verdict().group())) {
      group->awaits_verdict = false;
      if (message.verdict().action() != v1::Verdict::CONTINUE)
        end(*group, v1::AttemptEnded::FINISHED);
    } else if (Group* group = find(message.close_group().group())) {
      end(*group, v1::AttemptEnded::INTERRUPTED);
    }
  }

  void open(const v1::OpenGroup& layout) {
    for (const auto& seat : layout.seats()) {
      EXPECT_LT(seat.number(), machine_.cpus);
      for (const auto& [id, group] : groups_) {
        EXPECT_EQ(
            std::ranges::count(group.layout.seats(), seat.number(), &v1::OpenGroup::Seat::number),
            0)
            << "a seat was given twice";
      }
    }
    groups_[layout.group()] = {.layout = layout, .ready_at = now_ + program_.seconds_to_import};
  }

  Group* find(std::uint64_t id) {
    const auto found = groups_.find(id);
    return found == groups_.end() || found->second.is_dead ? nullptr : &found->second;
  }

  void end(Group& group, v1::AttemptEnded::Cause cause,
           v1::ResourceFault resource_fault = v1::NO_RESOURCE_FAULT) {
    group.is_dead = cause != v1::AttemptEnded::FINISHED;
    group.memory = kIdleMemory;
    group.gpu_memory = std::min(group.gpu_memory, 0.6);  // A warm process keeps its context.
    if (!std::exchange(group.start, std::nullopt)) return;
    if (resource_fault != v1::NO_RESOURCE_FAULT) *link_.add().mutable_usage() = measure();
    v1::AttemptEnded& ended = *link_.add().mutable_attempt_ended();
    ended.set_group(group.layout.group());
    ended.set_cause(cause);
    ended.set_resource_fault(resource_fault);
    ended.set_error(fmt::format("failure {}", ++failures_));
  }

  void begin_epoch(Group& group) {
    const double part = ++group.epoch < group.behaviour.grows_at ? 0.1 : 1;
    group.steps_left = group.behaviour.steps;
    group.memory = std::max(kIdleMemory, part * group.behaviour.memory);
    if (group.uses_gpu()) group.gpu_memory = part * group.behaviour.gpu_memory;
    for (int gpu = 0; gpu < std::ssize(machine_.gpus); ++gpu) {
      if (group.uses_gpu() && group.ranks_on(gpu) > 0 && free_on(gpu) < 0) {
        return end(group, v1::AttemptEnded::ERROR, v1::OUT_OF_GPU_MEMORY);
      }
    }
    while (free_memory() < 0) {  // The kernel takes the largest.
      const auto size = [](const auto& entry) {
        return entry.second.is_dead ? 0 : entry.second.memory;
      };
      end(std::ranges::max_element(groups_, {}, size)->second, v1::AttemptEnded::CRASH,
          v1::OUT_OF_HOST_MEMORY);
    }
    if (group.is_dead || !group.uses_gpu() || group.epoch != group.behaviour.faults_at) return;
    const int gpu = group.layout.seats(0).gpus(0);
    const bool spreads = group.layout.mps();
    for (auto& [id, other] : groups_) {
      const bool is_reached =
          spreads && other.layout.mps() && other.ranks_on(gpu) > 0 && other.computes();
      if (is_reached || &other == &group) end(other, v1::AttemptEnded::ERROR, v1::GPU_FAULT);
    }
  }

  double steps_per_second(const Group& group) const {
    if (!group.uses_gpu()) return 1;
    const int gpu = group.layout.seats(0).gpus(0);
    const auto sharing = std::ranges::count_if(groups_, [gpu](const auto& entry) {
      return entry.second.computes() && entry.second.uses_gpu() && entry.second.ranks_on(gpu) > 0;
    });
    return program_.rates.at(static_cast<int>(sharing), group.layout.mps()) /
           static_cast<double>(sharing);
  }

  void train(Group& group, double seconds) {
    if (group.is_dead || now_ < group.ready_at) return;
    if (!std::exchange(group.is_ready, true))
      link_.add().mutable_group_ready()->set_group(group.layout.group());
    if (!group.start || group.awaits_verdict) return;
    if (group.steps_left <= 0) begin_epoch(group);
    group.starting -= seconds;
    if (!group.computes()) return;
    group.steps_left -= seconds * steps_per_second(group);
    if (group.steps_left > 0) return;
    v1::Report& report = *link_.add().mutable_report();
    report.set_group(group.layout.group());
    report.set_trial(group.start->trial());
    report.set_attempt(group.start->attempt());
    report.set_epoch(group.epoch);
    (*report.mutable_metrics())["val_loss"] =
        static_cast<double>(group.start->seed() % 97) + 1. / group.epoch;
    report.add_files()->set_name(kWeightsFile);
    group.awaits_verdict = true;
  }

  WorkerId id_;
  Machine machine_;
  const SimulatedProgram& program_;
  Link link_;
  std::map<std::uint64_t, Group> groups_;
  double now_ = 0;
  double measure_at_ = 0;
  int failures_ = 0;
  bool has_greeted_ = false;
  bool is_welcome_ = false;
  bool has_mps_ = false;
};

}  // namespace rung
