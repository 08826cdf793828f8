#include "scheduler/spec/criteria_parser.h"

#include <algorithm>
#include <cmath>

#include "base/dotted_names.h"
#include "storage/catalog/comparison.h"
#include "storage/catalog/records.h"

namespace rung {
namespace {

constexpr const char* kDefaultMetric = "val_loss";
constexpr std::size_t kMostObjectives = 10;
constexpr std::size_t kMostConstraints = 100;

Mode parse_mode(const Field& field) { return from_name<Mode>(field.one_of({"min", "max"})); }

std::vector<SweepObjective> parse_objectives(const Field& root) {
  const auto metric = root.find("metric"), mode = root.find("mode");
  const auto several = root.find("objectives");
  if (!several) {
    const std::string name = metric ? metric->text() : kDefaultMetric;
    if (!mode && needs_mode(name)) {
      metric->fail(
          fmt::format("say which way {} is better: add `mode: min` or `mode: max`.", name));
    }
    return {{name, mode ? parse_mode(*mode) : Mode::kMin}};
  }
  if (const auto other = metric ? metric : mode) {
    other->fail(fmt::format(
        "there is both `{0}` and `objectives`; remove `{0}`, since the first objective is the "
        "sweep's metric.",
        other->name()));
  }
  std::vector<SweepObjective> objectives;
  // Nested metrics are reported under dotted names, and may be written either way.
  if (several->json().is_object()) {
    for (const auto& [name, field] : dotted_fields(*several)) {
      if (std::ranges::count(objectives, name, &SweepObjective::metric) > 0)
        field.fail(fmt::format("{} is given twice; remove one.", name));
      objectives.push_back({name, parse_mode(field)});
    }
  }
  if (objectives.empty() || objectives.size() > kMostObjectives) {
    several->expected(
        fmt::format("a mapping of 1 to {} metrics, as in {{val_accuracy: max, "
                    "parameters: min}}",
                    kMostObjectives));
  }
  return objectives;
}

void parse_tracked(const Field& root, Criteria& criteria) {
  static const Json none = Json::object();
  const auto track = root.find("checkpoints").value_or(Field(none)).find("track");
  for (const auto& [name, field] : dotted_fields(track.value_or(Field(none)))) {
    const SweepObjective tracked{name, parse_mode(field)};
    const auto same =
        std::ranges::find(criteria.objectives, tracked.metric, &SweepObjective::metric);
    if (same == criteria.objectives.end()) {
      criteria.tracked.push_back(tracked);
    } else if (*same != tracked) {
      field.fail(fmt::format("{} is the sweep's metric, with mode {}; remove it here.",
                             tracked.metric, name_of(same->mode)));
    } else if (criteria.by_last) {
      field.fail(fmt::format("with `rank_by: last`, the best epoch of {} is not kept; remove one.",
                             tracked.metric));
    }
  }
  const auto indexed = criteria.indexed();
  if (!criteria.by_last &&
      std::ranges::count(indexed, kDefaultMetric, &SweepObjective::metric) == 0) {
    criteria.tracked.push_back({kDefaultMetric});
  }
}

void parse_constraints(const Field& entry, const Json& config, Criteria& criteria) {
  const std::string text = entry.text();
  std::vector<Comparison> comparisons;
  try {
    comparisons = parse_comparisons(text, "the constraint", "latency_ms <= 5");
  } catch (const InputError& error) {
    entry.fail(error.what());
  }
  for (Comparison& comparison : comparisons) {
    if (find_dotted(config, comparison.name) != nullptr || comparison.name.starts_with("config.")) {
      entry.fail(fmt::format(
          "{0} is part of the configuration, and constraints are on results. Put this under "
          "`require`, or for a metric of that name write metrics.{0}.",
          comparison.name));
    }
    if (!std::isfinite(comparison.number.value_or(NAN))) {
      entry.expected("a metric compared with a number, as in latency_ms <= 5");
    }
    if (criteria.constraints.size() == kMostConstraints) {
      entry.fail(fmt::format("there are over {} constraints; keep fewer.", kMostConstraints));
    }
    constexpr std::string_view kPrefix = "metrics.";
    if (comparison.name.starts_with(kPrefix)) comparison.name.erase(0, kPrefix.size());
    criteria.constraints.push_back({comparison.name, comparison.relation, *comparison.number});
  }
}

}  // namespace

bool needs_mode(std::string_view metric) {
  return metric != kDefaultMetric && metric != "eval_loss";  // Hugging Face's name for it.
}

Criteria parse_criteria(const Field& root, const Space& space) {
  Criteria criteria{.objectives = parse_objectives(root)};
  if (const auto by = root.find("rank_by"))
    criteria.by_last = by->one_of({"best", "last"}) == "last";
  if (const auto count = root.find("repeats")) criteria.repeats = count->integer(1, kMostRepeats);
  parse_tracked(root, criteria);
  if (const auto list = root.find("constraints")) {
    const Json config = space.probes().front();
    for (const Field& entry : list->one_or_more()) {
      parse_constraints(entry, config, criteria);
    }
  }
  return criteria;
}

std::string pointer_to_metric(const Field& root, const Criteria& criteria,
                              const std::string& metric) {
  if (std::ranges::count(criteria.objectives, metric, &SweepObjective::metric) > 0) {
    return root.find("objectives") ? pointer_to("/objectives", metric) : "/metric";
  }
  const bool is_tracked = std::ranges::count(criteria.tracked, metric, &SweepObjective::metric) > 0;
  return is_tracked ? pointer_to("/checkpoints/track", metric) : "/constraints";
}

}  // namespace rung
