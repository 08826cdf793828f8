#include "scheduler/control/background_searcher.h"

#include <utility>

namespace rung {

void BackgroundSearcher::tell(Event event) {
  if (is_thinking_) {
    backlog_.push_back(std::move(event));
  } else {
    event(*searcher_);
  }
}

bool BackgroundSearcher::prepare(std::int64_t configuration) {
  if (is_thinking_) return false;
  if (!offload_ || !learns_ || suggestion_) return true;
  is_thinking_ = true;
  const auto think = [this, configuration] {
    try {
      suggestion_.emplace(searcher_->suggest(configuration));
    } catch (...) {
      error_ = std::current_exception();
    }
  };
  offload_(think, [this] {
    is_thinking_ = false;
    if (error_) std::rethrow_exception(error_);
    for (const Event& event : std::exchange(backlog_, {})) event(*searcher_);
  });
  return false;
}

Json BackgroundSearcher::take(std::int64_t configuration) {
  Json config = suggestion_ ? std::move(*suggestion_) : searcher_->suggest(configuration);
  suggestion_.reset();
  searcher_->on_start(configuration, config);
  return config;
}

}  // namespace rung
