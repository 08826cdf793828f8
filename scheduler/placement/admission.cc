#include "scheduler/placement/admission.h"

#include <algorithm>
#include <cmath>

namespace rung {
namespace {

using enum Ledger::Kind;

constexpr double kSecondsToHalveGuess = 5;
constexpr std::int64_t kLeastGuessOfHostMemory = std::int64_t{2} << 30;
constexpr int kGuessesPerHost = 16;
constexpr std::int64_t kGuessOfIdleRank = std::int64_t{1} << 30;
constexpr int kWarmGroupsPerGpu = 16;  // While it is not known how many will share it.
// After that, a program that has not touched its GPU is taken to use none, until it does.
constexpr double kSecondsToShowGpuUse = 30;

// Peaks are sampled, and differ a little from run to run.
std::int64_t with_margin(std::int64_t bytes) { return bytes + bytes / 16; }

}  // namespace

bool Admission::heeds_gpus() const {
  const Ledger::GpuUse use = ledger_.gpu_use();
  return resources_.gpus || use == Ledger::GpuUse::kSome ||
         (use == Ledger::GpuUse::kUnknown && ledger_.experience(kGpu, now_) < kSecondsToShowGpuUse);
}

bool Admission::is_packed(const Pool& pool) const {
  return pool.kind == kGpu && !resources_.gpus && heeds_gpus();
}

// A number in resources.gpus is taken at its word, until a trial runs out.
bool Admission::heeds_memory(const Pool& pool) const {
  return pool.total > 0 &&
         (pool.kind == kHost || is_packed(pool) || ledger_.forecast(kGpu).has_run_out());
}

std::int64_t Admission::wanted(const Ledger::Holding& holding, const Need& need) const {
  if (need.expected) return with_margin(*need.expected * holding.ranks);
  const Pool& pool = *holding.pool;
  const MemoryForecast& forecast = ledger_.forecast(pool.kind);
  const std::int64_t seen = with_margin(forecast.most_seen() * holding.ranks);
  if (forecast.has_measured()) return seen;
  const std::int64_t at_first =
      pool.kind == kGpu ? pool.total
                        : std::max(kLeastGuessOfHostMemory, pool.total / kGuessesPerHost);
  const double halvings = ledger_.experience(pool.kind, now_) / kSecondsToHalveGuess;
  return std::max(seen,
                  static_cast<std::int64_t>(static_cast<double>(at_first) / std::exp2(halvings)));
}

std::int64_t Admission::wanted_while_idle(const Ledger::Holding& holding) const {
  return ledger_.idle_rank_memory().value_or(kGuessOfIdleRank) * holding.ranks;
}

// What a group holds, or is about to.
std::int64_t Admission::footprint(const Ledger::Group& group, const Pool& pool) const {
  const Ledger::Holding& holding = group.in(pool);
  std::int64_t bytes = 0;
  if (holding.first && group.attempt) {
    const std::int64_t expected =
        ledger_.forecast(pool.kind).peak_to_come(*holding.first / holding.ranks);
    bytes = with_margin(std::max(holding.peak, expected * holding.ranks));
  } else if (group.attempt) {
    bytes = std::max(holding.peak, wanted(holding, group.attempt->needs.at(pool.kind)));
  } else if (pool.kind == kHost && !group.is_ready && !group.is_closing) {
    bytes = wanted_while_idle(holding);
  }
  return std::max(bytes, holding.current);
}

std::int64_t Admission::room(const Pool& pool, const Ledger::Group* own, bool with_guesses) const {
  std::int64_t room = pool.free - pool.total / 50;
  if (const auto found = reserved_.find(&pool); found != reserved_.end()) room -= found->second;
  if (!with_guesses && !ledger_.forecast(pool.kind).has_measured()) return room;
  for (const Ledger::Group* group : pool.groups) {
    room += group->in(pool).current - (group == own ? 0 : footprint(*group, pool));
  }
  return room;
}

// Those that are closing anyway, and then the largest. If that is not enough, all that hold any.
std::vector<GroupId> Admission::to_free(const Pool& pool, const Ledger::Group* own,
                                        std::int64_t bytes) const {
  std::vector<std::tuple<bool, std::int64_t, GroupId>> idle;
  for (const Ledger::Group* group : pool.groups) {
    if (group != own && !group->attempt)
      idle.emplace_back(group->is_closing, footprint(*group, pool), group->id);
  }
  std::ranges::sort(idle, std::greater());
  std::vector<GroupId> chosen;
  for (const auto& [is_closing, size, id] : idle) {
    if (bytes <= 0 || size == 0) continue;
    chosen.push_back(id);
    bytes -= size;
  }
  return chosen;
}

// A forecast keeps a trial off a GPU only if there is a better one to wait for.
bool Admission::is_too_small(const Ledger::Holding& holding, const Need& need) const {
  const Pool& pool = *holding.pool;
  if (pool.kind != kGpu || !heeds_memory(pool) || pool.without_us() >= wanted(holding, need))
    return false;
  if (!prospects_) prospects_ = find_prospects_();
  return pool.without_us() < std::max(std::min(wanted(holding, need), prospects_->now),
                                      std::min(need.least * holding.ranks, prospects_->ever));
}

Bottleneck Admission::limit_on_sharing(const Pool& pool, int busy) const {
  if (!is_packed(pool)) return Bottleneck::kNone;
  if (pool.takes_one_process() && busy > 0) return Bottleneck::kExclusive;
  const ShareTuner& tuner = ledger_.tuner(pool);
  if (ledger_.gpu_use() != Ledger::GpuUse::kSome ||
      busy < tuner.width(ledger_.experience(kGpu, now_))) {
    return Bottleneck::kNone;
  }
  return tuner.has_settled() ? Bottleneck::kThroughput : Bottleneck::kMeasuring;
}

Admission::Answer Admission::consider(const Ledger::Holding& holding, const Need& need,
                                      const Ledger::Group* own) const {
  const Pool& pool = *holding.pool;
  if (pool.total == 0 && pool.kind == kHost && !ledger_.forecast(kHost).has_run_out()) return {};
  const int busy = pool.busy_groups();
  const bool is_taken = std::ranges::any_of(pool.groups, [&](const Ledger::Group* group) {
    return group->attempt && (need.alone || group->attempt->needs.at(pool.kind).alone);
  });
  if (is_taken || reserved_whole_.contains(&pool)) return {Bottleneck::kTrialAlone};
  if (const Bottleneck limit = limit_on_sharing(pool, busy); limit != Bottleneck::kNone)
    return {limit};

  const bool is_by_itself = busy == 0 && !reserved_.contains(&pool);
  if (is_too_small(holding, need)) {
    const bool is_clear = pool.total - pool.without_us() <= negligible_part_of(pool.total);
    return {is_clear ? Bottleneck::kGpuMemory : Bottleneck::kOtherProcesses};
  }
  Answer answer;
  if (need.alone || (is_packed(pool) && pool.takes_one_process())) {
    for (const Ledger::Group* group : pool.groups) {
      if (group != own) answer.in_the_way.push_back(group->id);
    }
    return answer;
  }
  if (!heeds_memory(pool)) return {};
  std::int64_t lack = wanted(holding, need) - room(pool, own, true);
  if (lack <= 0) return {};
  if (!need.expected) return {is_by_itself ? Bottleneck::kNone : Bottleneck::kMeasuring};
  answer.in_the_way = to_free(pool, own, lack);
  for (const GroupId id : answer.in_the_way) lack -= footprint(ledger_.groups().at(id), pool);
  if (lack <= 0 || is_by_itself) return answer;
  return {pool.kind == kHost ? Bottleneck::kHostMemory : Bottleneck::kGpuMemory};
}

void Admission::reserve(const Ledger::Holding& holding, const Need& need) {
  const Pool* pool = holding.pool.get();
  if (need.alone) reserved_whole_.insert(pool);
  reserved_[pool] += wanted(holding, need);
}

bool Admission::can_warm(const Ledger::Holding& holding) const {
  const Pool& pool = *holding.pool;
  const Need need = ledger_.forecast(pool.kind).smallest_need();
  const Bottleneck bottleneck = consider(holding, need, nullptr).bottleneck;
  if (bottleneck != Bottleneck::kNone && bottleneck != Bottleneck::kMeasuring) return false;
  if (pool.kind == kHost) {
    return pool.total == 0 || room(pool, nullptr, true) >= wanted_while_idle(holding);
  }
  if (!is_packed(pool)) return true;
  const int width = ledger_.tuner(pool).width(ledger_.experience(kGpu, now_));
  return !pool.takes_one_process() &&
         std::ssize(pool.groups) < std::max(kWarmGroupsPerGpu, 2 * width);
}

std::vector<GroupId> Admission::crowding(const Pool& pool) const {
  if (!heeds_memory(pool) || pool.busy_groups() == 0) return {};
  return to_free(pool, nullptr, -room(pool, nullptr, false));
}

}  // namespace rung
