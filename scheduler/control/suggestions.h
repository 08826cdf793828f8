#pragma once

#include <exception>
#include <functional>
#include <memory>

#include "scheduler/control/asks.h"
#include "scheduler/control/lineage.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// Runs `work` on another thread, and then `done` on the caller's.
using Offload = std::function<void(std::function<void()> work, std::function<void()> done)>;

// The searcher, in terms of trials. It hears of those that it chose and those that the user gave,
// but of no repeats or children.
//
// The searcher may think while the sweep goes on. It is told afterwards what happened meanwhile, so
// only one thread uses it at a time. Work that it offloads keeps it alive, so it must be shared.
class Suggestions : public std::enable_shared_from_this<Suggestions> {
 public:
  // Tells it of older sweeps, and of `trials`. The catalog, the lineage and `asks` must outlive it,
  // and it must be made anew when their space changes. Without `offload`, the searcher thinks when
  // it is asked.
  Suggestions(const SweepSpec& spec, const Catalog& catalog, const Lineage& lineage,
              const Asks& asks, const std::vector<TrialRecord>& trials, Offload offload);

  void on_start(const TrialRecord& trial);
  // The trial has asked for values, which may not be those planned.
  void on_values(const TrialRecord& trial);
  void on_result(const RungResult& result);
  // The trial's state has changed.
  void on_state(const TrialRecord& trial);

  // How many configurations it has chosen, which is also the number of the next.
  std::int64_t count() const { return count_; }
  bool may_take_time() const { return learns_; }
  // Whether `take` would not have to wait. If it would, the searcher is set thinking.
  bool prepare();
  bool is_thinking() const { return is_thinking_; }
  // A configuration of the growing space. Not while it is thinking. `on_start` must follow.
  Json take();

 private:
  bool hears_of(TrialId id) const {
    return lineage_.of(id).repeat == 0 && lineage_.of(id).epoch == 0;
  }

  void tell(std::function<void()> event);

  const Catalog& catalog_;
  const Lineage& lineage_;
  const Asks& asks_;
  const Space space_;  // The sweep's may change while the searcher thinks.
  std::unique_ptr<Searcher> searcher_;
  bool learns_;
  Offload offload_;
  std::int64_t count_ = 0;
  bool is_thinking_ = false;
  std::vector<std::function<void()>> backlog_;
  std::optional<Json> suggestion_;
  std::exception_ptr error_;
};

}  // namespace rung
