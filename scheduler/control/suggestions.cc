#include "scheduler/control/suggestions.h"

#include "scheduler/spec/precedents.h"

namespace rung {

Suggestions::Suggestions(const SweepSpec& spec, const Catalog& catalog, const Lineage& lineage,
                         Offload offload)
    : catalog_(catalog),
      lineage_(lineage),
      searcher_(make_searcher(spec.space, spec.search), std::move(offload)) {
  searcher_.tell([&](Searcher& searcher) {
    for (const PrecedentRecord& record : catalog.precedents())
      searcher.on_precedent(as_precedent(record, spec));
    for (TrialId id = 0, trials = catalog.trial_count(); id < trials; ++id) {
      if (!chose(id)) continue;
      if (searcher.learns()) searcher.on_start(count_, catalog.config(id));
      ++count_;
    }
  });
}

void Suggestions::on_result(const RungResult& result) {
  if (!searcher_.learns() || !chose(result.trial)) return;
  searcher_.tell([number = lineage_.of(result.trial).configuration, result](Searcher& searcher) {
    searcher.on_result(number, result.epoch, result.score);
  });
}

void Suggestions::on_state(const TrialRecord& trial) {
  if (!searcher_.learns() || trial.requested || !chose(trial.id)) return;
  if (trial.state == TrialState::kFailed) {
    searcher_.tell([number = lineage_.of(trial.id).configuration](Searcher& searcher) {
      searcher.on_failure(number);
    });
  }
  // A trial that ends between rungs has no rung result, but the searcher can still learn from it.
  if (trial.ran_to_end() && trial.epochs < trial.goal) {
    const auto best = catalog_.best_epoch(trial.id, catalog_.objective().metric);
    const auto report = catalog_.report(trial.id, best ? best->epoch : trial.epochs);
    on_result(
        {trial.id, trial.goal, catalog_.ranker().score(report ? report->metrics : Metrics())});
  }
}

}  // namespace rung
