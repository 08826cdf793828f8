#pragma once

#include "dashboard/exporter.h"
#include "dashboard/fault_cache.h"
#include "dashboard/open_sweep.h"

namespace rung {

// Which result is meant. With nothing set, the sweep's best at this moment.
struct Choice {
  std::string where;             // The best of those that pass, as for --where.
  std::optional<TrialId> trial;  // This trial's best.
  std::optional<int> epoch;      // With `trial`: that very checkpoint.
};

struct Download {
  Descriptor file;
  std::string name;
  TrialId trial = 0;
  int epoch = 0;
};

// A sweep's best results, chosen by the code that `rung best` runs, and their weights.
class SweepResults {
 public:
  // Where the Python that is shown expects the weights.
  enum class Loading { kFromDownload, kFromSweepFolder };

  // All three must outlive it.
  SweepResults(const OpenSweep& sweep, const Exporter& exporter, FaultCache& faults,
               Loading loading = Loading::kFromDownload)
      : sweep_(sweep), exporter_(exporter), faults_(faults), loading_(loading) {}

  // {results, notes, damaged}, best first, and with no results `why`. The first has its `offer`.
  // Throws InputError for a bad `where`, as do the rest.
  Json leaders(const Choice& choice, std::int64_t top) const;
  // The same of the Pareto front, with no offer.
  Json front(const Choice& choice) const;
  // {best, damaged}: what the best result ranks by, or null; and the trials passed over for it.
  Json best_value() const;

  // The Python that loads a download of that epoch's weights, which the sweep need not still hold.
  std::string program(TrialId trial, int epoch) const;
  // Verified just now. If better weights replace the chosen ones meanwhile, it takes those.
  Download download(const Choice& choice, Form form) const;

 private:
  std::function<bool(TrialId)> filter_for(const Choice& choice) const;
  Json ranking_json(RankQuery query) const;
  Json offer(const RankedTrial& result) const;
  RankedTrial resolve(const Choice& choice) const;
  Descriptor fetch(const RankedTrial& result, Form form) const;
  std::string stem_of(const RankedTrial& result) const;
  bool has_foreign_preprocessing() const;
  std::string program_for(const RankedTrial& result, const Path& weights) const;

  const OpenSweep& sweep_;
  const Exporter& exporter_;
  FaultCache& faults_;
  Loading loading_;
};

}  // namespace rung
