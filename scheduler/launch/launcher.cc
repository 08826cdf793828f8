#include "scheduler/launch/launcher.h"

#include <algorithm>

#include "base/machine.h"
#include "base/text.h"
#include "scheduler/control/group_placer.h"
#include "scheduler/launch/local_launcher.h"
#include "scheduler/launch/queue_launcher.h"
#include "scheduler/launch/slurm_options.h"
#include "scheduler/launch/slurm_queue.h"

namespace rung {
namespace {

void require_local_fit(const Field& root, const SweepSpec::Resources& resources, int cpus) {
  const Field place = root.find("resources").value_or(root);
  const std::int64_t needed = std::int64_t{resources.ranks} * resources.cpus;
  if (needed > cpus) {
    place.fail(fmt::format(
        "a trial needs {} ({} of {}), and can never fit in the {} there are; lower `resources`, "
        "or pass --cpus {} to share the CPUs.",
        counted(needed, "CPU"), counted(resources.ranks, "rank"), resources.cpus, cpus, needed));
  }
  const VisibleGpus visible = resources.gpus > 0 ? visible_gpus() : VisibleGpus();
  const auto gpus = static_cast<int>(visible.names.size());
  if (seats_for(resources, cpus, gpus) < resources.ranks) {
    place.fail(fmt::format(
        "a trial needs {} with gpus: {} each, and can never fit: this machine shows {}. Lower "
        "`resources`, or check CUDA_VISIBLE_DEVICES.{}",
        counted(resources.ranks, "rank"), resources.gpus, counted(gpus, "GPU"),
        visible.fault.empty() ? "" : '\n' + visible.fault));
  }
}

bool names_slurm(const Field& launcher) {
  return launcher.at("type").one_of({"local", "slurm"}) == "slurm";
}

bool uses_slurm(const SweepSpec& spec) {
  return !spec.launcher.is_null() && names_slurm(Field(spec.launcher));
}

// Beside workers from elsewhere, a host that could hold no rank only schedules.
bool has_local_seat(const SweepSpec::Resources& resources, int cpus) {
  const int gpus = resources.gpus > 0 ? static_cast<int>(visible_gpus().names.size()) : 0;
  return seats_for(resources, cpus, gpus) > 0;
}

std::unique_ptr<Launcher> slurm_launcher(const SweepSpec& spec, const LaunchSite& site) {
  const SlurmOptions options = SlurmOptions::parse(Field(spec.launcher), spec.resources);
  const std::string script =
      worker_script(sibling_program("rung"), site.outer_address, site.folder.root(), options.cpus);
  return std::make_unique<QueueLauncher>(
      site,
      std::make_unique<SlurmQueue>(SlurmQueue::claim(site.folder, {options.arguments, script})),
      options.pool);
}

// For a sweep that has left Slurm since it was killed.
void cancel_slurm_jobs(const LaunchSite& site) {
  try {
    if (auto queue = SlurmQueue::find(site.folder)) queue->close();
  } catch (const Error& error) {
    site.notify(error.what());
  }
}

}  // namespace

const Demand::Worker* Demand::worker_of(const std::string& job) const {
  const auto found = std::ranges::find(workers, job, &Worker::job);
  return found == workers.end() ? nullptr : &*found;
}

void check_launcher(const Field& root, const SweepSpec& spec, const WorkerSupply& supply) {
  // The local worker inherits this limit, and needs the most.
  require_open_files(open_files_for(supply.cpus.value_or(usable_cpus())));
  const auto launcher = root.find("launcher");
  if (launcher && names_slurm(*launcher)) {
    SlurmOptions::parse(*launcher, spec.resources);
    return;
  }
  // A Slurm section stays valid with `--set launcher.type=local`.
  if (launcher) launcher->allow_keys(SlurmOptions::keys());
  if (!supply.listen) require_local_fit(root, spec.resources, supply.cpus.value_or(usable_cpus()));
}

std::optional<Endpoint> address_to_listen_on(const SweepSpec& spec, const WorkerSupply& supply) {
  return !supply.listen && uses_slurm(spec) ? Endpoint{"0.0.0.0"} : supply.listen;
}

std::vector<std::unique_ptr<Launcher>> make_launchers(const SweepSpec& spec,
                                                      const WorkerSupply& supply,
                                                      const LaunchSite& site) {
  std::vector<std::unique_ptr<Launcher>> launchers;
  const bool slurm = uses_slurm(spec);
  if (slurm) {
    launchers.push_back(slurm_launcher(spec, site));
  } else {
    cancel_slurm_jobs(site);
  }
  const int cpus = supply.cpus.value_or(slurm ? 0 : usable_cpus());
  if ((!slurm && !supply.listen) || has_local_seat(spec.resources, cpus)) {
    launchers.push_back(std::make_unique<LocalLauncher>(
        site, LocalLauncher::Options{.cpus = cpus, .gpus = spec.resources.gpus > 0}));
  }
  return launchers;
}

}  // namespace rung
