#include "scheduler/spec/steps.h"

#include "scheduler/policy/policy.h"

namespace rung {
namespace {

constexpr std::int64_t kMostSteps = 1'000'000'000'000;

}  // namespace

Cadence parse_cadence(const Field& scheduler) {
  const auto every = scheduler.find("report_every"), least = scheduler.find("min_steps");
  const auto most = scheduler.find("max_steps");
  if (!every && !least && !most) return {};
  for (const char* key : {"min_epochs", "max_epochs"}) {
    if (const auto field = scheduler.find(key)) {
      field->fail(fmt::format(
          "the sweep is counted in steps, so {} has no place; write {:.3}_steps.", key, key));
    }
  }
  if (!most) scheduler.fail("a sweep of steps needs max_steps; add it.");
  if (!every && !least) {
    most->fail("say how often a trial reports: add report_every, as in report_every: 100.");
  }
  const std::int64_t max_steps = most->integer(1, kMostSteps);
  const Field interval = every ? *every : *least;
  const std::int64_t report_every = interval.integer(1, kMostSteps);
  if (report_every > max_steps)
    interval.expected(fmt::format("at most max_steps, which is {}", max_steps));
  if (max_steps / report_every >= kMostEpochs) {
    interval.fail(fmt::format("that makes over {} reports; raise it.", kMostEpochs));
  }
  return {report_every, max_steps};
}

std::int64_t length_in_epochs(const Field& length, const Cadence& cadence) {
  if (!cadence.in_steps()) return length.integer(1, kMostEpochs);
  const std::int64_t steps =
      length.integer(1, kMostEpochs * std::min(cadence.report_every, kMostSteps / kMostEpochs));
  if (steps % cadence.report_every == 0) return steps / cadence.report_every;
  length.expected(
      fmt::format("in steps, and a multiple of report_every, which is {}", cadence.report_every));
}

Json scheduler_in_epochs(const Field& scheduler, const Cadence& cadence) {
  Json section = scheduler.json();
  if (!cadence.in_steps()) return section;
  for (const char* key : {"report_every", "min_steps", "max_steps"}) section.erase(key);
  const std::int64_t max_epochs = cadence.epoch_due_at(cadence.max_steps).value_or(1);
  section["max_epochs"] = max_epochs;
  if (const auto least = scheduler.find("min_steps")) {
    if (least->integer(1) > cadence.max_steps) {
      least->expected(fmt::format("at most max_steps, which is {}", cadence.max_steps));
    }
    section["min_epochs"] =
        least->json() == cadence.max_steps ? max_epochs : length_in_epochs(*least, cadence);
  }
  for (const char* key : {"every", "patience"}) {
    if (const auto length = scheduler.find(key)) section[key] = length_in_epochs(*length, cadence);
  }
  if (const auto rungs = scheduler.find("rungs")) {
    if (scheduler.find("min_steps"))
      rungs->fail("there are both rungs and min_steps; keep one of them.");
    Json& epochs = section["rungs"] = Json::array();
    for (const Field& rung : rungs->elements()) {
      const std::int64_t epoch = length_in_epochs(rung, cadence);
      if (!epochs.empty() && epoch <= epochs.back()) rung.expected("above the rung before it");
      epochs.push_back(epoch);
    }
  }
  return section;
}

}  // namespace rung
