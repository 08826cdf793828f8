#include "scheduler/control/suggestions.h"

#include <algorithm>
#include <utility>

#include "scheduler/spec/precedents.h"
#include "scheduler/spec/revision.h"

namespace rung {

namespace {

SearchOptions since_last_change(SearchOptions options, const Catalog& catalog) {
  options.space_since = catalog.settings().space_since;
  return options;
}

}  // namespace

Suggestions::Suggestions(const SweepSpec& spec, const Catalog& catalog, const Lineage& lineage,
                         const Asks& asks, const std::vector<TrialRecord>& trials, Offload offload)
    : catalog_(catalog),
      lineage_(lineage),
      asks_(asks),
      space_(asks.growing().space()),
      searcher_(make_searcher(space_, since_last_change(spec.search, catalog))),
      learns_(spec.search.learns()),
      offload_(std::move(offload)) {
  std::vector<PrecedentRecord> tried = catalog.precedents();
  // One that does not learn must still know which points were tried before the space changed.
  if (!learns_)
    std::ranges::move(first_drawn(catalog, catalog.settings().space_since),
                      std::back_inserter(tried));
  for (const PrecedentRecord& record : tried)
    searcher_->on_precedent(as_precedent(record, spec, asks.growing()));
  for (const TrialRecord& trial : trials) on_start(trial);
}

void Suggestions::on_start(const TrialRecord& trial) {
  if (hears_of(trial.id) && !trial.given) ++count_;
  on_values(trial);
}

void Suggestions::on_values(const TrialRecord& trial) {
  if (!learns_ || !hears_of(trial.id)) return;
  if (trial.excluded) return searcher_->on_excluded(asks_.view(trial.id));
  tell([this, number = lineage_.of(trial.id).configuration, config = asks_.view(trial.id)] {
    searcher_->on_start(number, config);
  });
}

void Suggestions::tell(std::function<void()> event) {
  if (!is_thinking_) return event();
  backlog_.push_back(std::move(event));
}

bool Suggestions::prepare() {
  if (is_thinking_) return false;
  if (!offload_ || !learns_ || suggestion_) return true;
  is_thinking_ = true;
  const auto think = [this, alive = shared_from_this(), configuration = count_] {
    try {
      suggestion_.emplace(searcher_->suggest(configuration));
    } catch (...) {
      error_ = std::current_exception();
    }
  };
  offload_(think, [this, alive = shared_from_this()] {
    is_thinking_ = false;
    if (error_) std::rethrow_exception(error_);
    for (const auto& event : std::exchange(backlog_, {})) event();
  });
  return false;
}

Json Suggestions::take() {
  Json config = suggestion_ ? std::move(*suggestion_) : searcher_->suggest(count_);
  suggestion_.reset();
  return config;
}

void Suggestions::on_result(const RungResult& result) {
  if (!learns_ || !hears_of(result.trial)) return;
  tell([this, number = lineage_.of(result.trial).configuration, result] {
    searcher_->on_result(number, result.epoch, result.score);
  });
}

void Suggestions::on_state(const TrialRecord& trial) {
  if (!learns_ || trial.requested || trial.excluded || !hears_of(trial.id)) return;
  if (trial.state == TrialState::kFailed)
    tell([this, number = lineage_.of(trial.id).configuration] { searcher_->on_failure(number); });
  // A trial that ends between rungs has no rung result, but the searcher can still learn from it.
  if (trial.ran_to_end() && trial.epochs < trial.goal) {
    const auto best = catalog_.best_epoch(trial.id, catalog_.objective().metric);
    const auto report = catalog_.report(trial.id, best ? best->epoch : trial.epochs);
    on_result(
        {trial.id, trial.goal, catalog_.ranker().score(report ? report->metrics : Metrics())});
  }
}

}  // namespace rung
