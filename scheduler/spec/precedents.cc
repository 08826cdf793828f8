#include "scheduler/spec/precedents.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace rung {
namespace {

Metrics scored_part(const Metrics& metrics, const std::vector<std::string>& names) {
  Metrics part;
  for (const std::string& name : names) {
    if (const auto found = metrics.find(name); found != metrics.end()) part.insert(*found);
  }
  return part;
}

// Keeps the reports at today's milestones, and the last.
PrecedentRecord precedent_of(const Catalog& older, const TrialRecord& trial, const SweepSpec& spec,
                             int older_max_epochs) {
  std::vector<ReportRecord> reports;
  older.visit_reports(trial.id, [&](const ReportRecord& report) { reports.push_back(report); });
  std::ranges::sort(reports, {}, [](const ReportRecord& report) { return report.id.epoch; });
  PrecedentRecord record{.trial = trial.id, .config = to_text(older.config(trial.id))};
  const std::vector<std::string> names = spec.criteria.scored_metrics();
  for (const ReportRecord& report : reports) {
    int epoch = report.id.epoch;
    const bool is_milestone = std::ranges::binary_search(spec.policy->milestones(), epoch);
    if (epoch > spec.max_epochs() || (!is_milestone && epoch != trial.epochs)) continue;
    // One that ended by itself counts at the next milestone, as this sweep's trials do.
    if (!is_milestone && trial.ran_to_end() && epoch < older_max_epochs) {
      epoch = spec.policy->milestone_after(epoch);
    }
    record.reports[epoch] = scored_part(report.metrics, names);
  }
  const Ranker ranker(spec.criteria);
  const bool is_like_ours = !spec.criteria.repeats && !older.criteria().repeats &&
                            (!ranker.is_by_last() || trial.ran_to_end());
  if (const ReportRecord* result = ranker.best_of(reports); result != nullptr && is_like_ours) {
    record.loss = ranker.loss(result->metrics);
  }
  return record;
}

std::vector<PrecedentRecord> precedents_in(const Path& path, const SweepSpec& spec) {
  const Catalog older{SweepFolder(path)};
  const Snapshot snapshot = older.snapshot();
  const std::vector<std::string> names = older.metric_names();
  for (const SweepObjective& objective : spec.criteria.objectives) {
    if (std::ranges::count(names, objective.metric) > 0) continue;
    throw InputError("no trial of {} reported '{}', so there is nothing to learn from it; {}",
                     path.string(), objective.metric,
                     names.empty() ? "resume it first, or leave it out."
                                   : suggestion(objective.metric, {names.begin(), names.end()}));
  }
  if (older.cadence().report_every != spec.cadence.report_every) {
    const auto pace = [](const Cadence& cadence) {
      return cadence.in_steps() ? "every " + counted(cadence.report_every, "step")
                                : "once an epoch";
    };
    throw InputError(
        "{} reported {} and this sweep reports {}, so their curves cannot be compared; make them "
        "the same.",
        path.string(), pace(older.cadence()), pace(spec.cadence));
  }
  std::vector<PrecedentRecord> records = older.precedents();
  if (older.objective() != spec.objective() || !spec.criteria.constraints.empty() ||
      older.criteria().by_last != spec.criteria.by_last || spec.criteria.repeats) {
    for (PrecedentRecord& record : records) record.loss.reset();
  }
  const int max_epochs = stored_spec(older).max_epochs();
  std::map<TrialId, AskRecord> asks = older.asks();
  for (const TrialRecord& trial : older.trials()) {
    const Origin origin = older.origin(trial.id);
    // A child's results are not those of its configuration alone.
    if (trial.epochs == 0 || trial.excluded || origin.repeat > 0 || origin.epoch > 0) continue;
    PrecedentRecord& record = records.emplace_back(precedent_of(older, trial, spec, max_epochs));
    record.sweep = std::filesystem::canonical(path);
    record.distributions = std::move(asks[trial.id].distributions);
  }
  return records;
}

// Trials from elsewhere, as a list of {config, reports, distributions}.
std::vector<PrecedentRecord> precedents_in_file(const Path& path, const SweepSpec& spec) {
  constexpr std::uint64_t kLargestFile = 1 << 30;
  const Json json = parse_json(read_file(path, kLargestFile), path.string());
  std::vector<PrecedentRecord> records;
  for (const Field& trial : Field(json, "", path.filename()).elements()) {
    trial.allow_keys({"config", "reports", "distributions"});
    trial.at("config").members();  // Which refuses anything but a mapping.
    PrecedentRecord record{
        .sweep = path, .trial = std::ssize(records), .config = to_text(trial.at("config").json())};
    for (const Field& asked :
         trial.find("distributions") ? trial.at("distributions").members() : std::vector<Field>()) {
      parse_asked(asked.name(), asked.json());
      record.distributions[asked.name()] = asked.json();
    }
    const std::vector<Field> reports = trial.at("reports").elements();
    for (int epoch = 1; epoch <= std::min<std::int64_t>(std::ssize(reports), spec.max_epochs());
         ++epoch) {
      const int milestone = spec.policy->milestone_after(epoch - 1);
      if (epoch != milestone && epoch != std::ssize(reports)) continue;
      for (const Field& metric : reports[epoch - 1].members())
        record.reports[milestone][metric.name()] = metric.number();
    }
    records.push_back(std::move(record));
  }
  return records;
}

}  // namespace

std::vector<PrecedentRecord> read_precedents(const Field& sources, const Path& workdir,
                                             const SweepSpec& spec) {
  std::vector<PrecedentRecord> all;
  std::set<std::tuple<std::string, TrialId, std::string>> known;
  for (const Field& source : sources.one_or_more()) {
    const Path path = (workdir / source.text()).lexically_normal();
    try {
      for (PrecedentRecord& record : path.extension() == ".json" ? precedents_in_file(path, spec)
                                                                 : precedents_in(path, spec)) {
        if (!known.emplace(record.sweep, record.trial, record.config).second) continue;
        all.push_back(std::move(record));
      }
    } catch (const Error& error) {
      source.fail(error.what());
    }
  }
  return all;
}

GrowingSpace::Example example_of(const PrecedentRecord& record) {
  return {parse_json(record.config, "a configuration of " + record.sweep), record.distributions};
}

Precedent as_precedent(const PrecedentRecord& record, const SweepSpec& spec,
                       const GrowingSpace& growing) {
  const Json config = growing.view(example_of(record));
  Precedent precedent{.point = growing.space().approximate(config)};
  precedent.is_exact = growing.space().is_exactly(precedent.point, config);
  const Ranker ranker(spec.criteria);
  for (const auto& [epoch, metrics] : record.reports) {
    // What an older sweep learnt from may have been ranked by something else.
    if (metrics.contains(ranker.metric()))
      precedent.results.emplace_back(epoch, ranker.score(metrics));
  }
  return precedent;
}

std::optional<std::int64_t> most_untried(const SweepSpec& spec,
                                         const std::vector<PrecedentRecord>& tried,
                                         std::int64_t drawn) {
  const std::optional<std::int64_t> size = spec.space.size();
  const auto has_asked = [](const PrecedentRecord& record) {
    return !record.distributions.empty();
  };
  const bool may_grow = spec.search.kind != SearchKind::kGrid && spec.program.can_ask() &&
                        (spec.space.parameters().empty() || std::ranges::any_of(tried, has_asked));
  if (!size || may_grow) return std::nullopt;
  const GrowingSpace declared(spec.space);
  std::set<Point> points;
  for (const PrecedentRecord& record : tried) {
    if (Precedent precedent = as_precedent(record, spec, declared); precedent.is_exact)
      points.insert(std::move(precedent.point));
  }
  const std::int64_t listed = std::max<std::int64_t>(std::ssize(spec.search.start_with) - drawn, 0);
  const std::int64_t left = *size - std::ssize(points);
  return spec.search.kind == SearchKind::kGrid ? listed + left : std::max(listed, left);
}

void allow_for_precedents(SweepSpec& spec, const std::vector<PrecedentRecord>& precedents) {
  if (precedents.empty() || spec.criteria.breeds) return;
  spec.most_trials = most_untried(spec, precedents, 0);
  spec.trials = std::min(spec.trials, spec.most_trials.value_or(spec.trials));
  if (spec.most_trials != 0) return;
  throw FieldError("/learn_from",
                   fmt::format("all {} of the space have been tried there; widen the space.",
                               counted(*spec.space.size(), "configuration")));
}

}  // namespace rung
