#include "scheduler/launch/launcher.h"

#include "base/machine.h"
#include "base/text.h"
#include "scheduler/launch/local_launcher.h"
#include "scheduler/service/seating.h"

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
  const int gpus = resources.gpus > 0 ? static_cast<int>(visible_gpus().size()) : 0;
  if (seats_for(resources, cpus, gpus) < resources.ranks) {
    place.fail(fmt::format(
        "a trial needs {} with gpus: {} each, and can never fit: this machine shows {}. Lower "
        "`resources`, or check CUDA_VISIBLE_DEVICES.",
        counted(resources.ranks, "rank"), resources.gpus, counted(gpus, "GPU")));
  }
}

}  // namespace

void check_launcher(const Field& root, const SweepSpec& spec, const WorkerSupply& supply) {
  if (const auto launcher = root.find("launcher")) {
    launcher->at("type").one_of({"local"});
    launcher->allow_keys({"type"});
  }
  require_local_fit(root, spec.resources, supply.cpus.value_or(usable_cpus()));
}

std::unique_ptr<Launcher> make_launcher(const SweepSpec& /*spec*/, const WorkerSupply& supply,
                                        LaunchSite site) {
  return std::make_unique<LocalLauncher>(std::move(site), supply.cpus.value_or(usable_cpus()));
}

}  // namespace rung
