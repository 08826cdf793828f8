#include "worker/ranks/seats.h"

#include <algorithm>

#include "base/text.h"

namespace rung {

Seats seats_of(const v1::OpenGroup& layout, const HostDevices& devices) {
  Seats seats;
  std::vector<int> gpus;
  std::vector<std::string> names;
  for (const v1::OpenGroup::Seat& seat : layout.seats()) {
    Seats::Rank& rank = seats.ranks.emplace_back(
        Seats::Rank{.gpus = {seat.gpus().begin(), seat.gpus().end()}, .device = "cpu"});
    for (const int gpu : rank.gpus) {
      if (std::ranges::count(gpus, gpu) > 0) continue;
      gpus.push_back(gpu);
      names.push_back(devices.visible.gpus.at(gpu).name);
    }
    if (!rank.gpus.empty()) {
      rank.device = fmt::format("cuda:{}", std::ranges::find(gpus, rank.gpus[0]) - gpus.begin());
    }
    for (int i = 0; i < devices.cpus_per_rank && rank.gpus.empty() && !devices.cpus.empty(); ++i) {
      rank.cpus.push_back(devices.cpus.at(seat.number() * devices.cpus_per_rank + i));
    }
  }
  MpsDaemons::Access access = devices.mps.access(gpus, layout.mps());
  seats.environment = std::move(access.environment);
  seats.mps_lease = access.lease;
  seats.environment.emplace("CUDA_VISIBLE_DEVICES", joined(names, ","));
  if (!gpus.empty() && devices.visible.in_bus_order)
    seats.environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  return seats;
}

}  // namespace rung
