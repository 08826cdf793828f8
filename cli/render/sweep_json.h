#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/ranking.h"
#include "storage/catalog/status.h"
#include "storage/catalog/trial_query.h"

// What the look-ups print with --json. Released fields never change; see
// docs/reference/output.md.

namespace rung::cli {

Json ranked_json(const RankedTrial& ranked, const Catalog& catalog, const SweepFolder& folder);
Json trial_json(const Catalog& catalog, const TrialRows& rows, TrialId id);
Json attempt_json(const AttemptRecord& attempt);
Json report_json(const ReportRecord& report);
Json status_json(const Catalog& catalog, const SweepFolder& folder, const SweepStatus& status);

void print_json(const Json& json);

// Prints an array, one element a line, without holding it in memory.
class JsonArrayPrinter {
 public:
  void add(const Json& element);
  // For an element that the caller prints itself.
  void begin_element();
  void finish() const;

 private:
  bool empty_ = true;
};

}  // namespace rung::cli
