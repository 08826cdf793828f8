#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "scheduler/search/searcher.h"

namespace rung {

// Runs `work` on another thread, and then `done` on the caller's.
using Offload = std::function<void(std::function<void()> work, std::function<void()> done)>;

// Lets a searcher think while the sweep goes on. What happens meanwhile, it is told afterwards, so
// it is only ever used by one thread at a time. The searcher must outlive any work that it
// offloads.
class BackgroundSearcher {
 public:
  using Event = std::function<void(Searcher&)>;

  // Without `offload`, the searcher thinks when it is asked.
  BackgroundSearcher(std::unique_ptr<Searcher> searcher, Offload offload)
      : searcher_(std::move(searcher)),
        learns_(searcher_->learns()),
        offload_(std::move(offload)) {}

  bool learns() const { return learns_; }
  void tell(Event event);

  // Whether `take` would not have to wait. If it would, the searcher is set thinking.
  bool prepare(std::int64_t configuration);
  bool is_thinking() const { return is_thinking_; }
  // Not while it is thinking.
  Json take(std::int64_t configuration);

 private:
  std::unique_ptr<Searcher> searcher_;
  bool learns_;
  Offload offload_;
  bool is_thinking_ = false;
  std::vector<Event> backlog_;
  std::optional<Json> suggestion_;
  std::exception_ptr error_;
};

}  // namespace rung
