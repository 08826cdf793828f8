#include "scheduler/launch/launcher.h"

#include <algorithm>

#include "base/gpus.h"
#include "base/machine.h"
#include "base/text.h"
#include "scheduler/launch/kubernetes_queue.h"
#include "scheduler/launch/local_launcher.h"
#include "scheduler/launch/queue_launcher.h"
#include "scheduler/launch/slurm_options.h"
#include "scheduler/launch/slurm_queue.h"
#include "scheduler/placement/seating.h"

namespace rung {
namespace {

constexpr std::size_t kSetbacksListed = 5;

void require_local_fit(const Field& root, const SweepSpec::Resources& resources, int cpus) {
  const Field place = root.find("resources").value_or(root);
  const std::int64_t needed = std::int64_t{resources.ranks} * resources.cpus;
  if (needed > cpus) {
    place.fail(fmt::format(
        "a trial needs {} ({} of {}), and can never fit in the {} there are; lower `resources`, "
        "or pass --cpus {} to share the CPUs.",
        counted(needed, "CPU"), counted(resources.ranks, "rank"), resources.cpus, cpus, needed));
  }
  const VisibleGpus visible = resources.needs_gpus() ? visible_gpus() : VisibleGpus();
  const auto gpus = static_cast<int>(visible.gpus.size());
  if (seats_for(resources, cpus, gpus) < resources.ranks) {
    place.fail(fmt::format(
        "a trial needs {} with gpus: {} each, and can never fit: this machine shows {}. Lower "
        "`resources`, or check CUDA_VISIBLE_DEVICES.{}",
        counted(resources.ranks, "rank"), resources.gpus_text(), counted(gpus, "GPU"),
        visible.fault.empty() ? "" : '\n' + visible.fault));
  }
}

std::string type_of(const Field& launcher) {
  return launcher.at("type").one_of({"local", "slurm", "kubernetes"});
}

std::string launcher_type(const SweepSpec& spec) {
  return spec.launcher.is_null() ? "local" : type_of(Field(spec.launcher));
}

// Beside workers from elsewhere, a host that could hold no rank only schedules.
bool has_local_seat(const SweepSpec::Resources& resources, int cpus) {
  const int gpus = resources.needs_gpus() ? static_cast<int>(visible_gpus().gpus.size()) : 0;
  return seats_for(resources, cpus, gpus) > 0;
}

std::unique_ptr<Launcher> slurm_launcher(const SweepSpec& spec, const LaunchSite& site) {
  const SlurmOptions options = SlurmOptions::parse(Field(spec.launcher), spec.resources);
  const std::string script =
      worker_script(sibling_program("rung"), site.outer_address, site.folder.root(), options.cpus);
  return std::make_unique<QueueLauncher>(
      site,
      std::make_unique<SlurmQueue>(SlurmQueue::claim(site.folder, {options.arguments, script})),
      QueueLauncher::Options{options.pool});
}

void check_kubernetes(const Field& section, const SweepSpec& spec) {
  const JobSize size = KubernetesOptions::parse(section, spec.resources).size;
  if (spec.program.ranks_share_a_folder() && size.pool.seats_per_job < spec.resources.ranks) {
    section.fail(
        "the ranks of a `script` share a folder, so they cannot span Pods; raise the launcher's "
        "cpus or gpus to hold a whole trial.");
  }
}

std::unique_ptr<Launcher> kubernetes_launcher(const SweepSpec& spec, const LaunchSite& site) {
  const KubernetesOptions options = KubernetesOptions::parse(Field(spec.launcher), spec.resources);
  // An eviction must be heard of before the worker is missed, or it would use a retry.
  const double longest_poll = std::min(spec.limits.heartbeat_timeout / 4, 5.);
  return std::make_unique<QueueLauncher>(
      site,
      std::make_unique<KubernetesQueue>(
          KubernetesQueue::claim(site.folder, options, site.invitation)),
      QueueLauncher::Options{options.size.pool, longest_poll, kSetbacksListed});
}

template <typename Queue>
void end_inherited_jobs(const LaunchSite& site) {
  try {
    if (auto queue = Queue::find(site.folder)) queue->close();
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
  const std::string type = launcher ? type_of(*launcher) : "local";
  if (supply.advertise && !takes_invited_workers(spec, supply)) {
    throw InputError("--advertise is the address in invitations; add --invite FILE.");
  }
  if (type == "slurm") {
    SlurmOptions::parse(*launcher, spec.resources);
  } else if (type == "kubernetes") {
    check_kubernetes(*launcher, spec);
  } else {
    // A cluster's section stays valid with `--set launcher.type=local`.
    std::vector<std::string_view> keys = SlurmOptions::keys();
    for (const std::string_view key : KubernetesOptions::keys()) {
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
    }
    if (launcher) launcher->allow_keys(keys);
    if (supply.listen) return;
    require_local_fit(root, spec.resources, supply.cpus.value_or(usable_cpus()));
  }
}

std::optional<Endpoint> address_to_listen_on(const SweepSpec& spec, const WorkerSupply& supply) {
  return !supply.listen && launcher_type(spec) != "local" ? Endpoint{"0.0.0.0"} : supply.listen;
}

bool takes_invited_workers(const SweepSpec& spec, const WorkerSupply& supply) {
  return supply.invites || launcher_type(spec) == "kubernetes";
}

std::int64_t gpus_to_be_launched(const SweepSpec& spec) {
  if (launcher_type(spec) == "local") return 0;
  const JobSize size = JobSize::parse(Field(spec.launcher), spec.resources);
  return std::int64_t{size.pool.most_jobs} * std::min(size.gpus, size.pool.seats_per_job);
}

std::vector<std::unique_ptr<Launcher>> make_launchers(const SweepSpec& spec,
                                                      const WorkerSupply& supply,
                                                      const LaunchSite& site) {
  std::vector<std::unique_ptr<Launcher>> launchers;
  const std::string type = launcher_type(spec);
  end_inherited_jobs<KubernetesQueue>(site);
  if (type == "kubernetes") launchers.push_back(kubernetes_launcher(spec, site));
  if (type == "slurm") {
    launchers.push_back(slurm_launcher(spec, site));
  } else {
    end_inherited_jobs<SlurmQueue>(site);  // The sweep may have left Slurm since it was killed.
  }
  const bool is_local = type == "local";
  const int cpus = supply.cpus.value_or(is_local ? usable_cpus() : 0);
  if ((is_local && !supply.listen) || has_local_seat(spec.resources, cpus)) {
    launchers.push_back(std::make_unique<LocalLauncher>(
        site, LocalLauncher::Options{.cpus = cpus, .gpus = spec.resources.gpus != 0}));
  }
  return launchers;
}

}  // namespace rung
