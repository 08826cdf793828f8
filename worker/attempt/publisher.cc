#include "worker/attempt/publisher.h"

#include <algorithm>

#include "transfer/pieces.h"

namespace rung {
namespace {

CheckpointId checkpoint_of(const v1::Report& report) {
  return {{report.trial(), report.attempt()}, report.epoch()};
}

}  // namespace

std::vector<v1::Report*> Publisher::worth_keeping(std::vector<v1::Report>& reports) {
  for (const v1::Report& report : reports) {
    if (report.disowns()) held_.clear();
    if (report.disowns() || !report.attached().empty() ||
        transport_.discard_if_empty(checkpoint_of(report)))
      continue;
    held_.push_back({checkpoint_of(report), {report.metrics().begin(), report.metrics().end()}});
  }
  apply_retention(held_, criteria_);
  std::vector<v1::Report*> kept;
  for (v1::Report& report : reports) {
    if (report.disowns()) continue;
    if (!report.attached().empty())
      transport_.store().stage_from(report.attached(), checkpoint_of(report));
    if (!report.attached().empty() ||
        std::ranges::count(held_, checkpoint_of(report), &CheckpointRecord::id) > 0) {
      kept.push_back(&report);
    }
  }
  return kept;
}

void Publisher::publish(std::vector<v1::Report>& reports) {
  for (v1::Report* report : worth_keeping(reports))
    *report->mutable_files() = to_entries(transport_.publish(checkpoint_of(*report)));
  if (reports.front().epoch() == first_epoch_) transport_.sync_trial(reports.front().trial());
  transport_.on_published(checkpoint_of(reports.back()));
}

}  // namespace rung
