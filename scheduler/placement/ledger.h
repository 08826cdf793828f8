#pragma once

#include <array>
#include <memory>

#include "scheduler/placement/allocation.h"
#include "scheduler/placement/memory_forecast.h"
#include "scheduler/placement/share_tuner.h"
#include "storage/catalog/records.h"

namespace rung {

// What a worker has measured.
struct Usage {
  struct Gpu {
    std::int64_t free_memory = 0;
    Mps mps = Mps::kNone;
    int busy_percent = 0;
  };
  struct Group {
    GroupId id = 0;
    int attempts = 0;         // How many it had begun.
    std::int64_t memory = 0;  // Without mapped files.
    std::int64_t mapped_memory = 0;
    std::int64_t peak_memory = 0;  // Of both together.
    std::map<int, std::int64_t> gpu_memory;
  };

  std::int64_t free_memory = 0;
  std::vector<Gpu> gpus;
  std::vector<Group> groups;
};

// What the workers have, which groups hold it, and what trials have been seen to use. It decides
// nothing; see Placer. Pure; times are monotonic seconds.
class Ledger {
 public:
  enum Kind { kHost, kGpu };
  using Needs = std::array<Need, 2>;  // By kind.
  struct Group;

  // The GPU time that a trial would have had as its share, had it run there all along.
  struct ShareClock {
    double time = 0;
    double share = 0;
    double share_of_starters = 0;  // Of all the trials in their first epoch together.
  };

  // Memory that groups share: a host's, or one GPU's.
  struct Pool {
    Kind kind = kHost;
    Host::Gpu gpu;
    Mps mps = Mps::kNone;
    std::int64_t total = 0;  // 0 if it is not known.
    std::int64_t free = 0;
    std::vector<Group*> groups;
    ShareClock clock;

    int busy_groups() const;
    // Under the site's MPS, the one process of an exclusive GPU is the server.
    bool takes_one_process() const { return gpu.is_exclusive && mps != Mps::kSite; }
    // What a trial would have if none of this sweep's groups were there.
    std::int64_t without_us() const;
  };

  // A group's part of a pool, for so many of its ranks.
  struct Holding {
    WorkerId worker = 0;
    std::shared_ptr<Pool> pool;
    int ranks = 0;
    std::int64_t current = 0;
    std::int64_t peak = 0;              // In the latest attempt,
    std::optional<std::int64_t> first;  // and as of that one's first epoch.
    std::int64_t most_mapped = 0;
    std::int64_t most_resident = 0;

    // Spikes between two measurements included. So are files that were mapped only then.
    std::int64_t peak_with_spikes() const { return std::max(peak, most_resident - most_mapped); }
  };

  struct Attempt {
    TrialId trial = 0;
    Json config;
    Needs needs;
    int epochs = 0;
    std::array<bool, 2> had_company{};  // By kind.
    ShareClock epoch_began;
    ShareTuner::Epoch last_epoch;
  };

  struct Group {
    GroupId id = 0;
    Allocation allocation;
    std::vector<Holding> holdings;
    std::optional<Attempt> attempt;
    int attempts = 0;
    bool is_ready = false;  // Its ranks have loaded their libraries.
    bool is_closing = false;

    const Holding& in(const Pool& pool) const;
    // The GPU by which its speed is judged, if it has one.
    Pool* main_gpu() const;
  };

  struct Worker {
    std::string name;
    std::shared_ptr<Pool> memory;
    std::vector<std::shared_ptr<Pool>> gpus;
  };

  // What trials have shown of the program.
  enum class GpuUse { kUnknown, kNone, kSome };

  void add_worker(WorkerId worker, const Host& host);
  // Its groups stay until they have closed.
  void remove_worker(WorkerId worker) { workers_.erase(worker); }
  void on_usage(WorkerId worker, const Usage& usage);
  // Of the host's memory alone, in the group's present attempt.
  void on_early_usage(WorkerId worker, const Usage::Group& usage);

  void on_open(GroupId id, const Allocation& allocation);
  void on_ready(GroupId id, double now);
  void on_start(GroupId id, TrialId trial, Json config, double now);
  void on_epoch(GroupId id, double now);
  // Call it before `on_end`. Returns whether the trial would have had more room anywhere, had no
  // other process been in its way; it is then given more.
  bool on_out_of_memory(GroupId id, Kind kind, std::int64_t most_gpu_memory);
  // From now on the trial shares no GPU, until an attempt ends well.
  void isolate(TrialId trial) { forecasts_[kGpu].isolate(trial); }
  Peaks on_end(GroupId id, bool ended_well, double now);
  void on_closing(GroupId id);
  void on_closed(GroupId id, WorkerId worker);

  const std::map<WorkerId, Worker>& workers() const { return workers_; }
  const std::map<GroupId, Group>& groups() const { return groups_; }
  // Those that could take a trial.
  const std::set<GroupId>& idle() const { return idle_; }
  int busy_groups() const { return busy_; }
  // The pools that these seats draw on, with nothing held yet.
  std::vector<Holding> holdings_for(const Allocation& allocation) const;

  const MemoryForecast& forecast(Kind kind) const { return forecasts_.at(kind); }
  Needs needs_of(TrialId trial, const Json& config) const;
  const ShareTuner& tuner(const Pool& gpu) const { return tuners_.at(tuner_key(gpu)); }
  GpuUse gpu_use() const;
  // The seconds since the first trial that had memory of this kind got past its imports.
  double experience(Kind kind, double now) const { return now - began_.at(kind).value_or(now); }
  // The most host memory that a rank has held between trials, if any has been measured so.
  std::optional<std::int64_t> idle_rank_memory() const { return idle_rank_memory_; }

 private:
  using TunerKey = std::pair<std::string, bool>;
  static TunerKey tuner_key(const Pool& gpu) { return {gpu.gpu.model, gpu.mps != Mps::kNone}; }

  void on_group_usage(WorkerId worker, const Usage::Group& usage);
  void raise_host_peak(Holding& holding, const Usage::Group& usage) const;
  void learn_from(Group& group);
  void begin_training(Group& group, double now);
  static void advance_clocks(const Group& group, double now);
  static void note_company(const Pool& pool);

  std::map<WorkerId, Worker> workers_;
  std::map<GroupId, Group> groups_;
  std::set<GroupId> idle_;
  int busy_ = 0;
  std::array<MemoryForecast, 2> forecasts_;
  std::map<TunerKey, ShareTuner> tuners_;
  std::array<std::optional<double>, 2> began_;
  std::optional<std::int64_t> idle_rank_memory_;
};

// What other processes may hold of a GPU's memory, while a trial still counts as alone on it.
std::int64_t negligible_part_of(std::int64_t gpu_memory);

}  // namespace rung
