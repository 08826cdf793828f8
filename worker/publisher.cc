#include "worker/publisher.h"

#include <algorithm>
#include <cmath>

namespace rung {
namespace {

CheckpointId checkpoint_of(const v1::Report& report) {
  return {{report.trial(), report.attempt()}, report.epoch()};
}

}  // namespace

Publisher::Publisher(CheckpointStore store, const v1::Welcome& sweep) : store_(std::move(store)) {
  for (const v1::Objective& objective : sweep.objectives())
    leaders_.push_back({objective, HUGE_VAL});
}

std::vector<v1::Report*> Publisher::worth_keeping(std::vector<v1::Report>& reports) {
  std::vector<v1::Report*> saved;
  for (v1::Report& report : reports) {
    if (!store_.discard_if_empty(checkpoint_of(report))) saved.push_back(&report);
  }
  if (saved.empty()) return saved;
  std::vector<v1::Report*> kept = {saved.back()};
  for (Leader& leader : leaders_) {
    v1::Report* best = nullptr;
    for (v1::Report* report : saved) {
      const auto value = report->metrics().find(leader.objective.metric());
      if (value == report->metrics().end() || !std::isfinite(value->second)) continue;
      const double loss = leader.objective.maximise() ? -value->second : value->second;
      if (loss >= leader.loss) continue;
      leader.loss = loss;
      best = report;
    }
    if (best != nullptr && std::ranges::count(kept, best) == 0) kept.push_back(best);
  }
  return kept;
}

void Publisher::publish(std::vector<v1::Report>& reports) {
  for (v1::Report* report : worth_keeping(reports)) {
    for (const FileRecord& record : store_.publish(checkpoint_of(*report))) {
      v1::File& file = *report->add_files();
      file.set_name(record.name);
      file.set_size(record.size);
      file.set_checksum(record.checksum);
    }
  }
  if (reports.front().epoch() == 1) store_.sync_trial(reports.front().trial());
}

}  // namespace rung
