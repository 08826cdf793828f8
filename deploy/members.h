#pragma once

#include <optional>
#include <vector>

#include "storage/catalog/ranking.h"
#include "trainer/predict/manifest.h"

// Choosing, from a sweep of the built-in trainer, the models to predict with.

namespace rung {

// The sweep's trainer.model with a trial's values filled in; nothing if the sweep runs a command.
std::optional<Json> model_of(const Catalog& catalog, const Json& config);

struct MemberQuery {
  SweepObjective objective;
  std::int64_t top = 1;
  std::vector<TrialId> trials;          // If there are any, these instead of the best `top`.
  std::function<bool(TrialId)> filter;  // If set, the best among those that it accepts.
};

// Some trials, best first, whose weights were all intact a moment ago. With folds, the best
// configurations are each represented by another fold, so that together they have seen every row.
class Members {
 public:
  // Throws, naming the cause, rather than choose fewer than were asked for.
  Members(const Catalog& catalog, const SweepFolder& folder, const MemberQuery& query);

  const EnsembleManifest& manifest() const { return manifest_; }
  const Ranking& ranking() const { return ranking_; }

  // Makes a new folder for rung::Ensemble, or throws and leaves none.
  void export_to(const Path& folder) const;

 private:
  Ranking ranking_;
  EnsembleManifest manifest_;
};

}  // namespace rung
