#pragma once

#include "storage/catalog/ranking.h"

namespace rung::cli {

// How one winner did when it was trained again.
struct RerunRow {
  struct Source {
    TrialId trial = 0;
    std::optional<double> value;
  };

  std::int64_t configuration = 0;
  RankedTrial result;
  std::optional<Source> source;  // What it was in the sweep that it won.
};

// Best first.
std::vector<RerunRow> rerun_rows(const SweepFolder& folder);

std::string rerun_text(const std::vector<RerunRow>& rows, const std::string& source_metric,
                       const SweepFolder& folder);
// As `rung best --top`, each with its `source`.
Json rerun_json(const std::vector<RerunRow>& rows, const SweepFolder& folder);

}  // namespace rung::cli
