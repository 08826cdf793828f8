#pragma once

#include "scheduler/control/sweep_spec.h"
#include "storage/ranking.h"
#include "storage/status.h"

// What the look-ups print with --json. Released fields never change; see docs/commands.md.

namespace rung::cli {

Json ranked_json(const RankedTrial& ranked, const SweepFolder& folder);
Json trial_json(const Catalog& catalog, TrialId id, bool live);
Json attempt_json(const AttemptRecord& attempt);
Json report_json(const ReportRecord& report);
// The status without the best trial, whose checkpoint would have to be verified.
Json progress_json(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status);
Json status_json(const Catalog& catalog, const SweepFolder& folder, const SweepStatus& status);

void print_json(const Json& json);

// Prints an array, one element a line, without holding it in memory.
class JsonArrayPrinter {
 public:
  void add(const Json& element);
  void finish() const;

 private:
  bool empty_ = true;
};

}  // namespace rung::cli
