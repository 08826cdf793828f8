#include "scheduler/placement/placer.h"

#include <algorithm>

namespace rung {
namespace {

// Each costs all the trials on the GPU their work since the last checkpoint.
constexpr int kGpuFaultsBeforeNoMps = 3;
constexpr int kMostMpsClients = 48;  // NVIDIA's limit.

bool shares_a_seat(const Allocation& one, const Allocation& other) {
  return std::ranges::any_of(one.parts, [&](const Allocation::Part& part) {
    const auto same = std::ranges::find(other.parts, part.worker, &Allocation::Part::worker);
    return same != other.parts.end() &&
           std::ranges::find_first_of(part.seats, same->seats, {}, &Seat::number, &Seat::number) !=
               part.seats.end();
  });
}

}  // namespace

Placer::Placer(const SweepSpec& spec, Options options)
    : spec_(spec),
      is_usable_(std::move(options.is_usable)),
      seating_(spec.resources, options.gpus_to_come) {
  begin_round(0);
}

void Placer::add_worker(WorkerId worker, const Host& host) {
  seating_.add_worker(worker, host);
  ledger_.add_worker(worker, host);
  has_gpus_ = seating_.gives_any_gpus();
}

void Placer::remove_worker(WorkerId worker) {
  seating_.remove_worker(worker);
  ledger_.remove_worker(worker);
  has_gpus_ = seating_.gives_any_gpus();
  begin_round(now_);
}

void Placer::on_open(GroupId id, const Allocation& allocation) {
  for (const Allocation::Part& part : allocation.parts) seating_.take(part);
  ledger_.on_open(id, allocation);
}

void Placer::on_closed(GroupId id, WorkerId worker) {
  const Ledger::Group& group = ledger_.groups().at(id);
  // Its program cannot start. Only a group that has a trial can tell the user why.
  if (group.attempts == 0 && !group.is_closing) stop_warming_near({id});
  seating_.release(*std::ranges::find(group.allocation.parts, worker, &Allocation::Part::worker));
  faulted_.erase(id);
  ledger_.on_closing(id);
  ledger_.on_closed(id, worker);
}

std::vector<GroupId> Placer::on_gpu_fault(GroupId id) {
  const Ledger::Group& group = ledger_.groups().at(id);
  if (!group.allocation.mps || faulted_.contains(id)) return {};
  for (const Allocation::Part& part : group.allocation.parts) {
    for (const int gpu : part.gpus()) ++gpu_faults_[{part.worker, gpu}];
  }
  std::vector<GroupId> reached;
  for (const Ledger::Holding& holding : group.holdings) {
    if (holding.pool->kind != Ledger::kGpu) continue;
    for (const Ledger::Group* other : holding.pool->groups) {
      if (other->allocation.mps && faulted_.insert(other->id).second) reached.push_back(other->id);
    }
  }
  return reached;
}

std::vector<GroupId> Placer::groups_without_daemon() const {
  std::vector<GroupId> orphans;
  for (const auto& [id, group] : ledger_.groups()) {
    if (group.allocation.mps && !group.is_closing && group.main_gpu()->mps == Mps::kNone)
      orphans.push_back(id);
  }
  return orphans;
}

void Placer::begin_round(double now) {
  now_ = now;
  admission_.emplace(spec_.resources, ledger_, now, [this] { return prospects(); });
  bottleneck_ = Bottleneck::kNone;
}

Placer::Request Placer::smallest_request() const {
  return {{ledger_.forecast(Ledger::kHost).smallest_need(),
           ledger_.forecast(Ledger::kGpu).smallest_need()}};
}

bool Placer::is_at_limit() const { return ledger_.busy_groups() >= spec_.limits.concurrent; }

// A program that uses a GPU is not sent to a host without, while there are some with.
bool Placer::suits(const Allocation& allocation) const {
  return is_usable_(allocation) &&
         (allocation.has_gpus() || !has_gpus_ || !admission_->heeds_gpus());
}

Admission::Prospects Placer::prospects() const {
  std::vector<Allocation::Part> all;
  for (const auto& [id, group] : ledger_.groups())
    std::ranges::copy(group.allocation.parts, std::back_inserter(all));
  Admission::Prospects best;
  for (const Allocation& allocation : seating_.options(is_usable_, all)) {
    if (!allocation.has_gpus()) continue;
    std::int64_t now = INT64_MAX, total = INT64_MAX;
    for (const Ledger::Holding& holding : ledger_.holdings_for(allocation)) {
      if (holding.pool->kind != Ledger::kGpu) continue;
      now = std::min(now, holding.pool->without_us());
      total = std::min(total, holding.pool->total);
    }
    best.now = std::max(best.now, now - negligible_part_of(now));
    best.ever = std::max(best.ever, total - (others_stay_ ? total / 4 : negligible_part_of(total)));
  }
  return best;
}

bool Placer::on_out_of_memory(GroupId id, Ledger::Kind kind) {
  return ledger_.on_out_of_memory(id, kind, prospects().ever);
}

bool Placer::takes_mps(const Allocation& allocation) const {
  const bool needs_several = allocation.parts.size() > 1 || allocation.parts[0].gpus().size() > 1;
  for (const Allocation::Part& part : allocation.parts) {
    for (const int gpu : part.gpus()) {
      const Ledger::Pool& pool = *ledger_.workers().at(part.worker).gpus.at(gpu);
      if (pool.mps == Mps::kNone || (pool.mps == Mps::kPrivate && needs_several)) return false;
      if (pool.gpu.is_exclusive) continue;  // There is no other way onto it.
      auto clients = std::ssize(part.seats);
      for (const Ledger::Group* group : pool.groups)
        clients += group->allocation.mps ? group->in(pool).ranks : 0;
      const auto faults = gpu_faults_.find({part.worker, gpu});
      if (clients > kMostMpsClients ||
          (faults != gpu_faults_.end() && faults->second >= kGpuFaultsBeforeNoMps))
        return false;
    }
  }
  return allocation.has_gpus();
}

void Placer::keep_from_mps(GroupId id) {
  const Ledger::Group& group = ledger_.groups().at(id);
  if (!group.attempt) return;
  outside_mps_.insert(group.attempt->trial);
  // An exclusive GPU has no outside, but a trial that is alone there harms no other.
  const Ledger::Pool* gpu = group.main_gpu();
  if (gpu != nullptr && gpu->gpu.is_exclusive) ledger_.isolate(group.attempt->trial);
}

Placer::Option Placer::consider(Allocation allocation, const Ledger::Group* group,
                                const Request& request) const {
  Option option{.allocation = std::move(allocation), .group = group};
  if (group == nullptr)
    option.allocation.mps = !request.outside_mps && takes_mps(option.allocation);
  option.holdings = ledger_.holdings_for(option.allocation);
  std::vector<GroupId>& in_the_way = option.answer.in_the_way;
  // GPUs come last, and their reasons say more.
  for (std::size_t i = option.holdings.size(); i-- > 0;) {
    const Ledger::Pool& pool = *option.holdings[i].pool;
    const Admission::Answer answer =
        admission_->consider(option.holdings[i], request.needs.at(pool.kind), group);
    if (answer.bottleneck != Bottleneck::kNone) {
      option.answer = answer;
      option.lacking = i;
      break;
    }
    in_the_way.insert(in_the_way.end(), answer.in_the_way.begin(), answer.in_the_way.end());
    if (!option.allocation.mps || pool.kind != Ledger::kGpu) continue;
    // After a fault, MPS takes no new client until all the old have gone.
    for (const Ledger::Group* other : pool.groups) {
      if (faulted_.contains(other->id)) in_the_way.push_back(other->id);
    }
  }
  return option;
}

// New groups on the seats of idle ones, which have the wrong GPUs or the wrong use of MPS.
void Placer::add_replacements(const Request& request, std::vector<Option>& options) const {
  std::vector<Allocation::Part> vacated;
  for (const auto& [id, group] : ledger_.groups()) {
    if (!group.attempt) std::ranges::copy(group.allocation.parts, std::back_inserter(vacated));
  }
  for (Allocation& allocation : seating_.options(std::bind_front(&Placer::suits, this), vacated)) {
    std::vector<GroupId> replaced;
    for (const auto& [id, group] : ledger_.groups()) {
      if (!group.attempt && shares_a_seat(allocation, group.allocation)) replaced.push_back(id);
    }
    if (replaced.empty()) continue;
    Option& option = options.emplace_back(consider(std::move(allocation), nullptr, request));
    std::ranges::copy(replaced, std::back_inserter(option.answer.in_the_way));
  }
}

// The lowest is the best. Among those that must wait, it is the one to wait for.
auto Placer::rank_of(const Option& option, const Request& request) const {
  const Admission::Answer& answer = option.answer;
  const auto to_close = std::ranges::count_if(
      answer.in_the_way, [this](GroupId id) { return !ledger_.groups().at(id).is_closing; });
  int load = 0, groups = 0;
  std::int64_t room = INT64_MAX;
  bool is_hopeless = false;
  for (const Ledger::Holding& holding : option.holdings) {
    const Ledger::Pool& pool = *holding.pool;
    if (pool.kind != Ledger::kGpu) continue;
    if (admission_->heeds_gpus()) load = std::max(load, pool.busy_groups());
    groups = std::max(groups, static_cast<int>(pool.groups.size()));
    room = std::min(room, pool.without_us() >> 30);  // In GiB, so that small differences tie.
    is_hopeless = is_hopeless || admission_->is_too_small(holding, request.needs[Ledger::kGpu]);
  }
  const Ledger::Group* group = option.group;
  return std::tuple(answer.bottleneck != Bottleneck::kNone, is_hopeless, to_close,
                    !answer.in_the_way.empty(),
                    option.allocation.parts.front().worker != request.preferred, load,
                    group == nullptr, group == nullptr || !group->is_ready,
                    group == nullptr || group->attempts == 0, -room, groups);
}

std::optional<Placer::Option> Placer::best_option(const Request& request) const {
  const auto is_open = [](const Option& option) {
    return option.answer.bottleneck == Bottleneck::kNone;
  };
  std::vector<Option> options;
  for (const GroupId id : ledger_.idle()) {
    const Ledger::Group& group = ledger_.groups().at(id);
    if (!suits(group.allocation) || (group.allocation.mps && request.outside_mps)) continue;
    const Option& option = options.emplace_back(consider(group.allocation, &group, request));
    const bool is_as_good_as_any = !has_gpus_ && !request.preferred && group.is_ready;
    if (is_as_good_as_any && is_open(option) && option.answer.in_the_way.empty()) return option;
  }
  for (Allocation& allocation : seating_.options(std::bind_front(&Placer::suits, this))) {
    options.push_back(consider(std::move(allocation), nullptr, request));
  }
  if (has_gpus_ && std::ranges::none_of(options, is_open)) add_replacements(request, options);
  if (options.empty()) return std::nullopt;
  return *std::ranges::min_element(options, {},
                                   [&](const Option& option) { return rank_of(option, request); });
}

bool Placer::has_room() {
  const bool is_full = ledger_.idle().empty() && seating_.free_seats() == 0;
  const auto option = is_at_limit() || is_full ? std::nullopt : best_option(smallest_request());
  const Bottleneck found = option          ? option->answer.bottleneck
                           : is_at_limit() ? Bottleneck::kConcurrent
                                           : Bottleneck::kCpus;
  if (bottleneck_ == Bottleneck::kNone) bottleneck_ = found;
  return found == Bottleneck::kNone;
}

Placer::Decision Placer::place(TrialId trial, const Json& config,
                               std::optional<WorkerId> preferred) {
  const Request request{ledger_.needs_of(trial, config), outside_mps_.contains(trial), preferred};
  std::optional<Option> option = best_option(request);
  if (!option) return {};
  if (option->lacking) {
    const Ledger::Holding& holding = option->holdings[*option->lacking];
    const Need& need = request.needs.at(holding.pool->kind);
    const bool awaits_others = admission_->is_too_small(holding, need);
    if (!awaits_others) admission_->reserve(holding, need);
    if (bottleneck_ == Bottleneck::kNone) bottleneck_ = option->answer.bottleneck;
    return {.is_out_of_the_way = awaits_others && ledger_.forecast(Ledger::kGpu).has_measured()};
  }
  if (!option->answer.in_the_way.empty())
    return {.in_the_way = std::move(option->answer.in_the_way)};
  if (option->group != nullptr) return {.group = option->group->id};
  return {.new_group = std::move(option->allocation)};
}

void Placer::stop_warming_near(const std::vector<GroupId>& groups) {
  for (const GroupId id : groups) {
    for (const Allocation::Part& part : ledger_.groups().at(id).allocation.parts)
      not_to_warm_.insert(part.worker);
  }
}

std::optional<Allocation> Placer::group_to_warm() const {
  if (std::ssize(ledger_.groups()) >= spec_.limits.concurrent) return std::nullopt;
  std::optional<Allocation> best;
  std::size_t fewest = SIZE_MAX;
  for (Allocation& allocation : seating_.options(std::bind_front(&Placer::suits, this))) {
    const std::vector<Ledger::Holding> holdings = ledger_.holdings_for(allocation);
    const bool may = std::ranges::all_of(holdings, [this](const Ledger::Holding& holding) {
      return !not_to_warm_.contains(holding.worker) && admission_->can_warm(holding);
    });
    if (!may || holdings.back().pool->groups.size() >= fewest) continue;
    fewest = holdings.back().pool->groups.size();
    allocation.mps = takes_mps(allocation);
    best = std::move(allocation);
  }
  return best;
}

std::vector<GroupId> Placer::groups_to_close() {
  std::set<const Ledger::Pool*> pools;
  for (const GroupId id : ledger_.idle()) {
    for (const Ledger::Holding& holding : ledger_.groups().at(id).holdings)
      pools.insert(holding.pool.get());
  }
  std::vector<GroupId> groups;
  for (const Ledger::Pool* pool : pools)
    std::ranges::copy(admission_->crowding(*pool), std::back_inserter(groups));
  stop_warming_near(groups);
  return groups;
}

Bottleneck Placer::bottleneck_on(WorkerId worker, std::optional<int> gpu) const {
  if (bottleneck_ == Bottleneck::kNone || bottleneck_ == Bottleneck::kConcurrent)
    return bottleneck_;
  const Ledger::Worker& host = ledger_.workers().at(worker);
  std::vector<Ledger::Holding> holdings = {{worker, host.memory, 1}};
  if (gpu) {
    const Ledger::Pool& pool = *host.gpus.at(*gpu);
    int ranks = 0;
    for (const Ledger::Group* group : pool.groups)
      ranks += group->attempt ? group->in(pool).ranks : 0;
    if (spec_.resources.gpus && (ranks + 1) * *spec_.resources.gpus > 1 + 1e-9)
      return Bottleneck::kResources;
    holdings.insert(holdings.begin(), {worker, host.gpus.at(*gpu), 1});
  }
  const bool is_full =
      host.memory->busy_groups() >= seating_.seats_on(worker) / spec_.resources.ranks;
  if (is_full && host.memory->busy_groups() > 0) return Bottleneck::kCpus;
  const Request request = smallest_request();
  for (const Ledger::Holding& holding : holdings) {
    const Bottleneck found =
        admission_->consider(holding, request.needs.at(holding.pool->kind), nullptr).bottleneck;
    if (found != Bottleneck::kNone) return found;
  }
  return gpu ? bottleneck_ : Bottleneck::kNone;
}

bool Placer::leaves_gpus_idle() const {
  const auto is_measured = [](const auto& worker) {
    return std::ranges::any_of(worker.second.gpus, [](const auto& gpu) { return gpu->total > 0; });
  };
  return has_gpus_ && !admission_->heeds_gpus() &&
         std::ranges::any_of(ledger_.workers(), is_measured);
}

std::vector<DeviceRecord> Placer::devices() const {
  std::vector<DeviceRecord> devices;
  for (const auto& [id, worker] : ledger_.workers()) {
    if (!seating_.gives_gpus(id) || leaves_gpus_idle()) {
      if (bottleneck_on(id, std::nullopt) != Bottleneck::kHostMemory) continue;
      devices.push_back({.host = worker.name,
                         .memory = worker.memory->total,
                         .trials = worker.memory->busy_groups(),
                         .bottleneck = Bottleneck::kHostMemory});
      continue;
    }
    for (int gpu = 0; gpu < std::ssize(worker.gpus); ++gpu) {
      const Ledger::Pool& pool = *worker.gpus[gpu];
      const bool mps = std::ranges::any_of(
          pool.groups, [](const Ledger::Group* group) { return group->allocation.mps; });
      devices.push_back({worker.name, pool.gpu.name, pool.gpu.model, pool.total, mps,
                         pool.busy_groups(), bottleneck_on(id, gpu)});
    }
  }
  return devices;
}

}  // namespace rung
