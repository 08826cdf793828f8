#include "scheduler/service/wire.h"

#include <algorithm>

#include "base/dotted_names.h"
#include "base/lists.h"
#include "base/network.h"
#include "scheduler/search/substitution.h"
#include "script/command_words.h"
#include "storage/checkpoints/criteria_json.h"
#include "transfer/pieces.h"

namespace rung {
namespace {

Json mutations_of(const Launch& launch) {
  Json mutations = Json::object();
  const Json own = flattened(launch.config);
  for (const auto& [name, value] : own.items()) {
    const Json* parents = find_dotted(launch.parent_config, name);
    if (parents != nullptr && parents->is_number() && value.is_number() && *parents != value)
      mutations[name] = Json::array({*parents, value});
  }
  return mutations;
}

}  // namespace

// The enumerations list the same things in the same order.
static_assert(static_cast<int>(Cause::kStorage) == v1::AttemptEnded::STORAGE);
static_assert(static_cast<int>(Verdict::Action::kRefuse) == v1::Verdict::REFUSE);
static_assert(static_cast<int>(AttemptEnd::StopsSweep::kAlways) == v1::AttemptEnded::ALWAYS);
static_assert(static_cast<int>(Mps::kSite) == v1::Usage::SITE);

v1::Welcome to_welcome(const SweepSpec& spec, const SweepSettings& settings, int seats, int gpus) {
  v1::Welcome welcome;
  welcome.mutable_command()->Assign(spec.program.words().begin(), spec.program.words().end());
  welcome.set_workdir(settings.workdir.string());
  welcome.set_relative_workdir(settings.relative_source.parent_path().string());
  welcome.set_metric(spec.objective().metric);
  welcome.set_criteria(to_text(criteria_to_json(spec.criteria)));
  welcome.set_report_every(spec.cadence.report_every);
  welcome.set_max_steps(spec.cadence.max_steps);
  welcome.set_checkpoint_every(spec.checkpoint_every);
  welcome.set_seed(spec.search.seed);
  welcome.set_cpus_per_rank(spec.resources.cpus);
  welcome.set_seats(seats);
  const SweepSpec::Resources& resources = spec.resources;
  const std::int64_t configurations = settings.trials + std::ssize(spec.given);
  const std::int64_t most_ranks =
      resources.ranks * std::min<std::int64_t>(configurations * spec.criteria.repeats.value_or(1),
                                               spec.limits.concurrent);
  // Two small sweeps on one big host must not both be pinned to its first CPUs.
  welcome.set_pin(resources.pin && most_ranks >= seats);
  welcome.set_allows_mps(resources.mps);
  const bool may_share =
      resources.gpus ? resources.needs_gpus() && resources.gpus < 1 : resources.ranks == 1;
  welcome.set_shares_gpus(may_share && std::min<std::int64_t>(most_ranks, seats) > gpus);
  welcome.set_gpus_optional(!resources.gpus);
  if (spec.program.script()) {
    welcome.clear_command();
    welcome.add_command(with_variables({spec.program.words()[0]})[0]);
    welcome.set_script(to_text({{"section", spec.program.section()},
                                {"sweep", settings.name},
                                {"inputs", spec.inputs},
                                {"criteria", criteria_to_json(spec.criteria)}}));
  }
  *welcome.mutable_inputs() = to_entries(settings.inputs);
  welcome.set_audit(spec.audit);
  welcome.set_may_pause(spec.policy->pauses());
  welcome.set_epoch_timeout(spec.limits.epoch_timeout.value_or(0));
  welcome.set_heartbeat_timeout(spec.limits.heartbeat_timeout);
  return welcome;
}

v1::Start to_start(const SweepSpec& spec, const Launch& launch) {
  v1::Start start;
  start.set_trial(launch.attempt.trial);
  start.set_attempt(launch.attempt.number);
  start.set_config(to_text(launch.config));
  const bool is_built_in = spec.program.is(Program::Kind::kBuiltIn);
  start.set_trainer(
      to_text(is_built_in ? substitute(Field(spec.program.section()), launch.config) : Json()));
  start.set_seed(spec.trial_seed(launch.attempt.trial, launch.origin.repeat));
  start.set_repeat(launch.origin.repeat);
  if (launch.origin.parent) start.set_parent(*launch.origin.parent);
  start.set_epoch(launch.epochs_done());
  start.set_until(launch.until);
  start.set_max_epochs(launch.max_epochs);
  start.set_init_weights(spec.init_weights.has_value());
  for (const CheckpointRecord& held : launch.held) {
    v1::Measured& measured = *start.add_held();
    measured.set_epoch(held.id.epoch);
    measured.mutable_metrics()->insert(held.metrics.begin(), held.metrics.end());
  }
  if (!launch.resume) return start;
  start.set_resumes_parent(launch.resume->id.attempt.trial != launch.attempt.trial);
  if (start.resumes_parent()) start.set_mutations(to_text(mutations_of(launch)));
  start.set_resume_attempt(launch.resume->id.attempt.number);
  *start.mutable_resume_files() = to_entries(launch.resume->files);
  return start;
}

v1::Verdict to_message(const Verdict& verdict) {
  v1::Verdict message;
  message.set_action(static_cast<v1::Verdict::Action>(verdict.action));
  message.set_until(verdict.until);
  return message;
}

std::vector<std::string> ips_within_group(const std::vector<v1::Hello>& workers) {
  const auto is_near = [](const v1::Hello& worker) { return is_loopback(worker.own_ip()); };
  const auto far = std::ranges::find_if_not(workers, is_near);
  const bool one_host = workers.size() == 1 || far == workers.end();
  return transformed(workers, [&](const v1::Hello& worker) -> std::string {
    // One that came over loopback shares the scheduler's host, which the others know how to reach.
    return one_host ? "127.0.0.1" : is_near(worker) ? far->scheduler_ip() : worker.own_ip();
  });
}

std::vector<v1::OpenGroup> to_layouts(const Allocation& allocation,
                                      const std::vector<v1::Hello>& workers) {
  v1::OpenGroup common;
  common.set_mps(allocation.mps);
  for (const Allocation::Part& part : allocation.parts)
    common.add_ranks_by_node(static_cast<int>(part.seats.size()));
  const std::vector<std::string> ips = ips_within_group(workers);
  std::vector<v1::OpenGroup> layouts(workers.size(), common);
  for (int node = 0; node < std::ssize(layouts); ++node) {
    layouts[node].set_node(node);
    layouts[node].set_own_ip(ips[node]);
    for (const Seat& seat : allocation.parts[node].seats) {
      v1::OpenGroup::Seat& added = *layouts[node].add_seats();
      added.set_number(seat.number);
      added.mutable_gpus()->Assign(seat.gpus.begin(), seat.gpus.end());
    }
  }
  return layouts;
}

Host to_host(const v1::Hello& hello, const v1::Ready& ready) {
  Host host{.name = hello.host(), .cpus = hello.cpus(), .memory = ready.memory()};
  for (const v1::Gpu& gpu : hello.gpus()) {
    host.gpus.push_back({gpu.name(), gpu.model(), gpu.memory(), gpu.exclusive(), gpu.slice()});
  }
  return host;
}

Usage::Group from_message(const v1::Usage::OfGroup& group) {
  return {.id = group.group(),
          .attempts = group.attempts(),
          .memory = group.memory(),
          .mapped_memory = group.mapped_memory(),
          .peak_memory = group.peak_memory(),
          .gpu_memory = {group.gpu_memory().begin(), group.gpu_memory().end()}};
}

Usage from_message(const v1::Usage& usage) {
  Usage result{.free_memory = usage.free_memory()};
  for (const v1::Usage::OfGpu& gpu : usage.gpus()) {
    result.gpus.push_back({gpu.free_memory(), static_cast<Mps>(gpu.mps()), gpu.busy_percent()});
  }
  for (const v1::Usage::OfGroup& group : usage.groups())
    result.groups.push_back(from_message(group));
  return result;
}

Report from_message(const v1::Report& report) {
  return {.id = {{report.trial(), report.attempt()}, report.epoch()},
          .metrics = {report.metrics().begin(), report.metrics().end()},
          .files = to_records(report.files()),
          .last = report.last(),
          .warnings = {report.warnings().begin(), report.warnings().end()},
          .unsaved = {report.unsaved().begin(), report.unsaved().end()},
          .attached = !report.attached().empty(),
          .step = report.step(),
          .ahead = report.ahead(),
          .disowns = report.disowns()};
}

AttemptEnd from_message(const v1::AttemptEnded& ended, AttemptId attempt) {
  const bool known = v1::AttemptEnded::Cause_IsValid(ended.cause());
  return {.attempt = attempt,
          .cause = known ? static_cast<Cause>(ended.cause()) : Cause::kCrash,
          .error = ended.error(),
          .log_tail = ended.log_tail(),
          .config_unseen = ended.config_unseen(),
          .stops_sweep = static_cast<AttemptEnd::StopsSweep>(ended.stops_sweep())};
}

}  // namespace rung
