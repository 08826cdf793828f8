#include "scheduler/progress/progress_json.h"

#include "scheduler/progress/advice.h"
#include "scheduler/progress/forecast.h"
#include "scheduler/progress/slow_trials.h"

namespace rung {

Json progress_json(const Catalog& catalog, const SweepSpec& spec, const SweepStatus& status) {
  Json states = Json::object(), rungs = Json::array(), jobs = Json::array();
  for (const auto& [state, count] : status.trials) states[name_of(state)] = count;
  for (const int epoch : milestones_shown(spec, status)) {
    rungs.push_back({{"epoch", epoch}, {"results", results_at(status, epoch)}});
    if (spec.cadence.in_steps()) rungs.back()["step"] = spec.cadence.due(epoch);
  }
  for (const JobRecord& job : status.jobs) {
    jobs.push_back({{"id", job.id}, {"state", job.state}, {"reason", text_or_null(job.reason)}});
  }
  Json devices = Json::array();
  for (const DeviceRecord& device : status.devices) {
    devices.push_back({{"host", device.host},
                       {"gpu", text_or_null(device.gpu)},
                       {"model", text_or_null(device.model)},
                       {"memory", device.memory > 0 ? Json(device.memory) : Json()},
                       {"mps", device.mps},
                       {"trials", device.trials},
                       {"bottleneck", text_or_null(name_of(device.bottleneck))}});
  }
  Json slow = Json::array();
  for (const SlowTrial& each : find_slow_trials(catalog, status)) {
    slow.push_back({{"trial", each.trial},
                    {"epoch", or_null(each.epoch)},
                    {"seconds", each.seconds},
                    {"usual_seconds", each.usual_seconds}});
  }
  const Forecast outlook = forecast(catalog, spec, status);
  Json json = {{"name", catalog.settings().name},
               {"state", name_of(status.progress.state)},
               {"note", text_or_null(status.progress.note)},
               {"metric", catalog.objective().metric},
               {"mode", name_of(catalog.objective().mode)},
               {"trials", catalog.settings().trials + catalog.given_count()},
               {"states", std::move(states)},
               {"epochs", status.progress.epochs},
               {"rungs", std::move(rungs)},
               {"milestone", spec.policy->milestone_name()},
               {"jobs", std::move(jobs)},
               {"devices", std::move(devices)},
               {"slow", std::move(slow)},
               {"done", outlook.done},
               {"elapsed", outlook.elapsed},
               {"seconds_left", or_null(outlook.seconds_left)}};
  json["changes"] = Json::array();
  for (const ChangeRecord& change : catalog.changes()) json["changes"].push_back(to_json(change));
  const bool has_ended = status.progress.state == SweepState::kFinished ||
                         status.progress.state == SweepState::kLimited;
  json["advice"] = to_json(has_ended ? advise(catalog, spec) : Advice());
  if (spec.cadence.in_steps()) {
    json.update({{"steps", status.progress.steps},
                 {"report_every", spec.cadence.report_every},
                 {"max_steps", spec.cadence.max_steps}});
  }
  return json;
}

}  // namespace rung
