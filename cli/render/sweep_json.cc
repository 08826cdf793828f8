#include "cli/render/sweep_json.h"

#include <fmt/format.h>

#include "base/lists.h"
#include "scheduler/progress/paired_difference.h"
#include "scheduler/progress/progress_json.h"

namespace rung::cli {

namespace {

Json difference_json(const std::optional<PairedDifference>& difference) {
  if (!difference) return {};
  const auto& interval = difference->interval;
  return {{"mean", difference->mean},
          {"low", interval ? Json(interval->low) : Json()},
          {"high", interval ? Json(interval->high) : Json()}};
}

}  // namespace

Json ranked_json(const RankedTrial& ranked, const Catalog& catalog, const SweepFolder& folder) {
  Json json = {
      {"trial", ranked.trial},
      {"epoch", ranked.epoch},
      {"metrics", to_json(ranked.metrics)},
      {"config", ranked.config},
      {"weights", text_or_null(ranked.weights(folder).value_or("").string())},
      {"checkpoint",
       ranked.checkpoint ? Json(folder.checkpoint(ranked.checkpoint->id).string()) : Json()}};
  if (const MeasuredWeights measured = ranked.measured(folder);
      measured.is_one_of_several || !measured.key.empty())
    json["weights_key"] = text_or_null(measured.key);
  if (const auto shards = ranked.shards(); !shards.empty()) json["shards"] = shards;
  if (ranked.cadence.in_steps()) json["step"] = ranked.reached;
  if (!ranked.notes.empty()) json["notes"] = ranked.notes;
  if (ranked.baseline)
    json["baseline"] = {{"trial", 0}, {"value", or_null(ranked.baseline->value)}};
  // Only where nothing was chosen by these very seeds, as in a rerun, does the interval hold.
  if (ranked.baseline && ranked.repeats && catalog.settings().trials == 0) {
    json["against_baseline"] =
        difference_json(against_baseline(catalog, catalog.origin(ranked.trial).configuration));
  }
  if (const auto& repeats = ranked.repeats) {
    Json deviations = to_json(repeats->deviation);
    for (const auto& [name, mean] : repeats->mean) deviations.emplace(name, nullptr);
    json["repeats"] = {
        {"count", repeats->count}, {"mean", to_json(repeats->mean)}, {"std", deviations}};
  }
  for (const auto& [trial, from, to, config] : ranked.ancestry) {
    json["ancestry"].push_back(
        {{"trial", trial}, {"from_epoch", from}, {"to_epoch", to}, {"config", config}});
  }
  return json;
}

Json trial_json(const Catalog& catalog, const TrialRows& rows, TrialId id) {
  const Snapshot snapshot = catalog.snapshot();
  const TrialRecord trial = catalog.trial(id);
  const auto best = catalog.best_epoch(trial.id, catalog.objective().metric);
  const auto report = catalog.report(trial.id, best ? best->epoch : trial.epochs);
  Json json = {{"trial", trial.id},
               {"state", name_of(present_state(trial, rows.live()))},
               {"epochs", trial.epochs},
               {"config", catalog.config(trial.id)},
               {"error", text_or_null(trial.error)},
               {"stop_reason", text_or_null(name_of(trial.reason))},
               {"best_epoch", best ? Json(best->epoch) : Json()},
               {"metrics", to_json(report ? report->metrics : Metrics())},
               {"attempts", transformed(catalog.attempts(id), attempt_json)}};
  if (trial.excluded) json["excluded"] = true;
  json.update(rows.origin_json(id));
  json.update(rows.steps_json(id, trial.epochs, best ? std::optional(best->epoch) : std::nullopt));
  if (Json notes = catalog.notes(id); !notes.empty()) json["notes"] = std::move(notes);
  return json;
}

Json attempt_json(const AttemptRecord& attempt) {
  return {{"attempt", attempt.id.number},
          {"slot", attempt.slot},
          {"from_epoch", attempt.from_epoch},
          {"started", attempt.started},
          {"ended", or_null(attempt.ended)},
          {"cause", attempt.cause ? Json(name_of(*attempt.cause)) : Json()},
          {"error", text_or_null(attempt.error)},
          {"log_tail", text_or_null(attempt.log_tail)},
          {"code", text_or_null(attempt.code)},
          {"gpus", text_or_null(attempt.gpus)},
          {"peak_memory", or_null(attempt.peaks.memory)},
          {"peak_gpu_memory", or_null(attempt.peaks.gpu_memory)}};
}

Json report_json(const ReportRecord& report) {
  Json json = {{"trial", report.id.attempt.trial},
               {"epoch", report.id.epoch},
               {"metrics", to_json(report.metrics)},
               {"attempt", report.id.attempt.number},
               {"time", report.time}};
  if (report.step > 0) json["step"] = report.step;
  return json;
}

Json status_json(const Catalog& catalog, const SweepFolder& folder, const SweepStatus& status) {
  Json json = progress_json(catalog, stored_spec(catalog), status);
  const Ranking best = rank_trials(catalog, folder, {catalog.objective()});
  json["best"] = best.trials.empty() ? Json() : ranked_json(best.trials[0], catalog, folder);
  return json;
}

void print_json(const Json& json) { fmt::print("{}\n", to_text(json, 2)); }

void JsonArrayPrinter::begin_element() {
  fmt::print("{}\n  ", std::exchange(empty_, false) ? '[' : ',');
}

void JsonArrayPrinter::add(const Json& element) {
  begin_element();
  fmt::print("{}", to_text(element));
}

void JsonArrayPrinter::finish() const { fmt::print("{}]\n", empty_ ? '[' : '\n'); }

}  // namespace rung::cli
