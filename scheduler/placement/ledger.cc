#include "scheduler/placement/ledger.h"

#include <algorithm>

namespace rung {
namespace {

// Of an epoch's neighbours. With more of them starting, it says little of how the GPU is shared.
constexpr double kMostStarters = 0.4;
constexpr double kSecondsOfDoubt = 0.5;
constexpr std::int64_t kLeastCudaProcess = 256 << 20;

bool is_training(const Ledger::Group* group) { return group->attempt && group->is_ready; }

}  // namespace

std::int64_t negligible_part_of(std::int64_t gpu_memory) {
  return std::clamp(std::int64_t{2} << 30, gpu_memory / 20, gpu_memory / 4);
}

int Ledger::Pool::busy_groups() const {
  return static_cast<int>(
      std::ranges::count_if(groups, [](const Group* group) { return group->attempt.has_value(); }));
}

std::int64_t Ledger::Pool::without_us() const {
  std::int64_t room = free;
  for (const Group* group : groups) room += group->in(*this).current;
  return takes_one_process() && total - room > kLeastCudaProcess ? 0 : std::min(room, total);
}

const Ledger::Holding& Ledger::Group::in(const Pool& pool) const {
  return *std::ranges::find(holdings, &pool, [](const Holding& one) { return one.pool.get(); });
}

Ledger::Pool* Ledger::Group::main_gpu() const {
  const auto found =
      std::ranges::find(holdings, kGpu, [](const Holding& one) { return one.pool->kind; });
  return found == holdings.end() ? nullptr : found->pool.get();
}

void Ledger::add_worker(WorkerId worker, const Host& host) {
  Worker& added = workers_[worker] = {
      host.name, std::make_shared<Pool>(Pool{.total = host.memory, .free = host.memory})};
  for (const Host::Gpu& gpu : host.gpus) {
    added.gpus.push_back(std::make_shared<Pool>(
        Pool{.kind = kGpu, .gpu = gpu, .total = gpu.memory, .free = gpu.memory}));
    for (const bool mps : {false, true}) tuners_.try_emplace({gpu.model, mps});
  }
}

std::vector<Ledger::Holding> Ledger::holdings_for(const Allocation& allocation) const {
  std::vector<Holding> holdings;
  for (const Allocation::Part& part : allocation.parts) {
    const Worker& worker = workers_.at(part.worker);
    holdings.push_back({part.worker, worker.memory, static_cast<int>(part.seats.size())});
    for (const int gpu : part.gpus()) {
      const auto ranks = std::ranges::count_if(
          part.seats, [gpu](const Seat& seat) { return std::ranges::count(seat.gpus, gpu) > 0; });
      holdings.push_back({part.worker, worker.gpus.at(gpu), static_cast<int>(ranks)});
    }
  }
  return holdings;
}

void Ledger::on_usage(WorkerId worker, const Usage& usage) {
  const auto found = workers_.find(worker);
  if (found == workers_.end() || usage.gpus.size() != found->second.gpus.size()) return;
  for (const Usage::Group& group : usage.groups) on_group_usage(worker, group);
  found->second.memory->free = usage.free_memory;
  for (std::size_t i = 0; i < usage.gpus.size(); ++i) {
    Pool& pool = *found->second.gpus[i];
    pool.free = usage.gpus[i].free_memory;
    pool.mps = usage.gpus[i].mps;
    note_company(pool);
    if (pool.busy_groups() == 1) tuners_.at(tuner_key(pool)).on_alone(usage.gpus[i].busy_percent);
  }
}

void Ledger::on_group_usage(WorkerId worker, const Usage::Group& usage) {
  const auto found = groups_.find(usage.id);
  if (found == groups_.end()) return;
  Group& group = found->second;
  const bool is_of_attempt = group.attempt && usage.attempts == group.attempts;
  const auto& gpus = workers_.at(worker).gpus;
  for (Holding& holding : group.holdings) {
    if (holding.worker != worker) continue;
    const bool is_host = holding.pool->kind == kHost;
    const auto on_gpu = usage.gpu_memory.find(
        static_cast<int>(std::ranges::find(gpus, holding.pool) - gpus.begin()));
    holding.current = is_host                            ? usage.memory
                      : on_gpu != usage.gpu_memory.end() ? on_gpu->second
                                                         : 0;
    if (is_of_attempt) {
      holding.peak = std::max(holding.peak, holding.current);
      if (is_host) raise_host_peak(holding, usage);
      if (group.attempt->epochs > 0 && !holding.first) holding.first = holding.peak;
    } else if (is_host && group.attempts == 0 && group.is_ready) {
      idle_rank_memory_ = std::max(idle_rank_memory_.value_or(0), holding.current / holding.ranks);
    }
  }
  if (is_of_attempt) learn_from(group);
}

void Ledger::raise_host_peak(Holding& holding, const Usage::Group& usage) const {
  holding.peak = std::max(holding.peak, usage.memory);
  holding.most_mapped = std::max(holding.most_mapped, usage.mapped_memory);
  holding.most_resident = std::max(holding.most_resident, usage.peak_memory);
  // A mapped file that passed for a spike would narrow the sweep for good, so spikes count only
  // once they may have done harm.
  if (forecasts_[kHost].has_run_out()) holding.peak = holding.peak_with_spikes();
}

void Ledger::on_early_usage(WorkerId worker, const Usage::Group& usage) {
  const auto found = groups_.find(usage.id);
  if (found == groups_.end() || !found->second.attempt) return;
  for (Holding& holding : found->second.holdings) {
    if (holding.worker == worker && holding.pool->kind == kHost) raise_host_peak(holding, usage);
  }
}

void Ledger::learn_from(Group& group) {
  for (const Kind kind : {kHost, kGpu}) {
    std::int64_t peak = 0;
    std::optional<std::int64_t> first;
    for (const Holding& holding : group.holdings) {
      if (holding.pool->kind != kind) continue;
      peak = std::max(peak, holding.peak / holding.ranks);
      if (holding.first) first = std::max(first.value_or(0), *holding.first / holding.ranks);
    }
    MemoryForecast& forecast = forecasts_.at(kind);
    forecast.on_sighting(peak);
    if (first) forecast.on_measured(group.attempt->trial, group.attempt->config, *first, peak);
  }
}

Ledger::Needs Ledger::needs_of(TrialId trial, const Json& config) const {
  return {forecasts_[kHost].need_of(trial, config), forecasts_[kGpu].need_of(trial, config)};
}

Ledger::GpuUse Ledger::gpu_use() const {
  const MemoryForecast& gpu = forecasts_[kGpu];
  if (gpu.most_seen() > 0 || gpu.has_run_out()) return GpuUse::kSome;
  return gpu.has_measured() ? GpuUse::kNone : GpuUse::kUnknown;
}

void Ledger::note_company(const Pool& pool) {
  const auto counts = [&pool](const Group* group) {
    return pool.kind == kHost || group->attempt || group->in(pool).current > 0 ||
           (pool.total == 0 && group->attempts > 0);
  };
  if (pool.groups.size() < 2 || std::ranges::count_if(pool.groups, counts) < 2) return;
  for (Group* group : pool.groups) {
    if (group->attempt) group->attempt->had_company.at(pool.kind) = true;
  }
}

void Ledger::advance_clocks(const Group& group, double now) {
  for (const Holding& holding : group.holdings) {
    Pool& pool = *holding.pool;
    if (pool.kind != kGpu) continue;
    const double seconds = now - std::exchange(pool.clock.time, now);
    const auto training = static_cast<double>(std::ranges::count_if(pool.groups, is_training));
    if (training == 0) continue;
    const auto starting =
        static_cast<double>(std::ranges::count_if(pool.groups, [](const Group* other) {
          return is_training(other) && other->attempt->epochs == 0;
        }));
    pool.clock.share += seconds / training;
    pool.clock.share_of_starters += seconds * starting / training;
  }
}

void Ledger::on_open(GroupId id, const Allocation& allocation) {
  Group& group = groups_[id] = {id, allocation, holdings_for(allocation)};
  for (const Holding& holding : group.holdings) {
    holding.pool->groups.push_back(&group);
    note_company(*holding.pool);
  }
  idle_.insert(id);
}

void Ledger::begin_training(Group& group, double now) {
  if (!is_training(&group)) return;
  for (const Holding& holding : group.holdings) {
    std::optional<double>& began = began_.at(holding.pool->kind);
    began = began.value_or(now);
  }
  if (const Pool* gpu = group.main_gpu()) group.attempt->epoch_began = gpu->clock;
}

void Ledger::on_ready(GroupId id, double now) {
  Group& group = groups_.at(id);
  if (group.is_ready) return;
  advance_clocks(group, now);
  group.is_ready = true;
  begin_training(group, now);
}

void Ledger::on_start(GroupId id, TrialId trial, Json config, double now) {
  Group& group = groups_.at(id);
  advance_clocks(group, now);
  const Needs needs = needs_of(trial, config);
  group.attempt = {trial, std::move(config), needs};
  ++group.attempts;
  ++busy_;
  idle_.erase(id);
  for (Holding& holding : group.holdings) {
    holding.peak = holding.most_mapped = holding.most_resident = 0;
    holding.first.reset();
    note_company(*holding.pool);
  }
  begin_training(group, now);
}

void Ledger::on_epoch(GroupId id, double now) {
  on_ready(id, now);
  Group& group = groups_.at(id);
  advance_clocks(group, now);
  Attempt& attempt = *group.attempt;
  ++attempt.epochs;
  const Pool* gpu = group.main_gpu();
  if (gpu == nullptr) return;
  const ShareClock began = std::exchange(attempt.epoch_began, gpu->clock);
  const double seconds = now - began.time;
  const bool amid_starts =
      gpu->clock.share_of_starters - began.share_of_starters > kMostStarters * seconds;
  // A script's first report may wait for a save, or for the second to show that it is complete. The
  // second epoch then looks shorter than it was.
  const bool came_with_first =
      attempt.epochs == 2 && seconds < std::max(kSecondsOfDoubt, attempt.last_epoch.seconds / 50);
  attempt.last_epoch = {.trial = attempt.trial,
                        .seconds = seconds,
                        .cost = gpu->clock.share - began.share,
                        .is_first = attempt.epochs == 1,
                        .is_doubtful = amid_starts || came_with_first};
  if (gpu_use() != GpuUse::kNone) tuners_.at(tuner_key(*gpu)).on_epoch(attempt.last_epoch);
}

bool Ledger::on_out_of_memory(GroupId id, Kind kind, std::int64_t most_gpu_memory) {
  Group& group = groups_.at(id);
  if (group.main_gpu() == nullptr) kind = kHost;
  std::int64_t peak = 0, room = INT64_MAX, without_us = INT64_MAX, total = 0;
  for (const Holding& holding : group.holdings) {
    if (holding.pool->kind != kind) continue;
    peak = std::max(peak, holding.peak / holding.ranks);
    room = std::min(room, (holding.pool->free + holding.current) / holding.ranks);
    if (holding.pool->without_us() >= without_us) continue;
    without_us = holding.pool->without_us();
    total = holding.pool->total;
  }
  MemoryForecast& forecast = forecasts_.at(kind);
  // There is no waiting for others to leave a host, so they are an excuse only until the last try.
  const bool is_host_taken =
      kind == kHost && without_us < total / 2 && !group.attempt->needs[kHost].alone;
  if (group.attempt->had_company.at(kind) || is_host_taken) {
    forecast.on_crowded(group.attempt->trial, peak, room);
    return true;
  }
  if (kind == kHost || total == 0 || without_us >= most_gpu_memory) return false;
  forecast.on_too_small(group.attempt->trial, without_us + negligible_part_of(total));
  return true;
}

Peaks Ledger::on_end(GroupId id, bool ended_well, double now) {
  Group& group = groups_.at(id);
  advance_clocks(group, now);
  Peaks peaks;
  for (Holding& holding : group.holdings) {
    if (ended_well && !holding.first) holding.first = holding.peak;
    if (holding.pool->kind == kGpu) {
      peaks.gpu_memory = std::max(peaks.gpu_memory.value_or(0), holding.peak);
    } else if (holding.peak > 0) {
      peaks.memory = peaks.memory.value_or(0) + holding.peak_with_spikes();
    }
  }
  if (peaks.memory || peaks.gpu_memory) learn_from(group);
  if (ended_well) {
    for (MemoryForecast& forecast : forecasts_) forecast.on_success(group.attempt->trial);
    if (const Pool* gpu = group.main_gpu(); gpu != nullptr && gpu_use() != GpuUse::kNone) {
      tuners_.at(tuner_key(*gpu)).on_end(group.attempt->epochs, group.attempt->last_epoch);
    }
  }
  group.attempt.reset();
  --busy_;
  if (!group.is_closing) idle_.insert(id);
  return peaks;
}

void Ledger::on_closing(GroupId id) {
  groups_.at(id).is_closing = true;
  idle_.erase(id);
}

void Ledger::on_closed(GroupId id, WorkerId worker) {
  Group& group = groups_.at(id);
  std::erase_if(group.holdings, [&](const Holding& holding) {
    if (holding.worker != worker) return false;
    holding.pool->free += holding.current;  // Until the worker has measured again.
    std::erase(holding.pool->groups, &group);
    return true;
  });
  std::erase_if(group.allocation.parts,
                [worker](const Allocation::Part& part) { return part.worker == worker; });
  if (group.allocation.parts.empty()) groups_.erase(id);
}

}  // namespace rung
