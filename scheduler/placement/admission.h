#pragma once

#include <functional>

#include "scheduler/placement/ledger.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Says whether a host's memory, or a GPU, can take one more trial at one moment. Pure.
//
// A running trial keeps room for the peak that it is expected to reach. Until some trial has
// finished an epoch, that is a guess, which begins large and halves every few seconds.
class Admission {
 public:
  using Pool = Ledger::Pool;

  struct Answer {
    Bottleneck bottleneck = Bottleneck::kNone;
    std::vector<GroupId> in_the_way;  // Groups without a trial, which must have closed first.
  };

  // The memory that a trial can hope for on each of its GPUs, with none of ours in its way.
  struct Prospects {
    std::int64_t now = 0;
    std::int64_t ever = 0;  // Once other people's jobs have ended.
  };

  // The references must outlive it. `prospects` is called at most once, and only if need be.
  Admission(const SweepSpec::Resources& resources, const Ledger& ledger, double now,
            std::function<Prospects()> prospects)
      : resources_(resources), ledger_(ledger), now_(now), find_prospects_(std::move(prospects)) {}

  // `own` is the idle group that the trial would run in, if it would not need a new one.
  Answer consider(const Ledger::Holding& holding, const Need& need, const Ledger::Group* own) const;
  // Whether the GPU would not do, even with none of this sweep's trials on it.
  bool is_too_small(const Ledger::Holding& holding, const Need& need) const;
  // Keeps room for a trial that must wait, so that smaller ones do not pass it for ever.
  void reserve(const Ledger::Holding& holding, const Need& need);

  // Whether a group may start here, and wait for a trial with its libraries loaded.
  bool can_warm(const Ledger::Holding& holding) const;
  // The idle groups that hold memory which running trials are about to need.
  std::vector<GroupId> crowding(const Pool& pool) const;
  // Whether where a trial goes depends on how busy the GPUs are.
  bool heeds_gpus() const;

 private:
  bool is_packed(const Pool& pool) const;
  bool heeds_memory(const Pool& pool) const;
  Bottleneck limit_on_sharing(const Pool& pool, int busy) const;
  std::int64_t wanted(const Ledger::Holding& holding, const Need& need) const;
  std::int64_t wanted_while_idle(const Ledger::Holding& holding) const;
  std::int64_t footprint(const Ledger::Group& group, const Pool& pool) const;
  // What is left once every trial has reached its peak.
  std::int64_t room(const Pool& pool, const Ledger::Group* own, bool with_guesses) const;
  std::vector<GroupId> to_free(const Pool& pool, const Ledger::Group* own,
                               std::int64_t bytes) const;

  const SweepSpec::Resources& resources_;
  const Ledger& ledger_;
  double now_;
  std::function<Prospects()> find_prospects_;
  mutable std::optional<Prospects> prospects_;
  std::map<const Pool*, std::int64_t> reserved_;
  std::set<const Pool*> reserved_whole_;
};

}  // namespace rung
