#include "scheduler/control/suggestions.h"

#include <utility>

#include "scheduler/spec/precedents.h"

namespace rung {

Suggestions::Suggestions(const SweepSpec& spec, const Catalog& catalog, const Lineage& lineage,
                         Offload offload)
    : catalog_(catalog),
      lineage_(lineage),
      searcher_(make_searcher(spec.space, spec.search)),
      learns_(searcher_->learns()),
      offload_(std::move(offload)) {
  for (const PrecedentRecord& record : catalog.precedents())
    searcher_->on_precedent(as_precedent(record, spec));
  for (TrialId id = 0, trials = catalog.trial_count(); id < trials; ++id) {
    if (!chose(id)) continue;
    if (learns_) searcher_->on_start(count_, catalog.config(id));
    ++count_;
  }
}

void Suggestions::tell(std::function<void()> event) {
  if (!is_thinking_) return event();
  backlog_.push_back(std::move(event));
}

bool Suggestions::prepare() {
  if (is_thinking_) return false;
  if (!offload_ || !learns_ || suggestion_) return true;
  is_thinking_ = true;
  const auto think = [this, configuration = count_] {
    try {
      suggestion_.emplace(searcher_->suggest(configuration));
    } catch (...) {
      error_ = std::current_exception();
    }
  };
  offload_(think, [this] {
    is_thinking_ = false;
    if (error_) std::rethrow_exception(error_);
    for (const auto& event : std::exchange(backlog_, {})) event();
  });
  return false;
}

Json Suggestions::take() {
  Json config = suggestion_ ? std::move(*suggestion_) : searcher_->suggest(count_);
  suggestion_.reset();
  searcher_->on_start(count_++, config);
  return config;
}

void Suggestions::on_result(const RungResult& result) {
  if (!learns_ || !chose(result.trial)) return;
  tell([this, number = lineage_.of(result.trial).configuration, result] {
    searcher_->on_result(number, result.epoch, result.score);
  });
}

void Suggestions::on_state(const TrialRecord& trial) {
  if (!learns_ || trial.requested || !chose(trial.id)) return;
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
