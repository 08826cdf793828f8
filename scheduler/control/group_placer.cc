#include "scheduler/control/group_placer.h"

#include <algorithm>

namespace rung {

int seats_for(const SweepSpec::Resources& resources, int cpus, int gpus) {
  const int by_cpus = cpus / resources.cpus;
  if (resources.gpus == 0) return by_cpus;
  // A fraction never straddles two GPUs. The margin lets 0.1 fit ten times.
  const int by_gpus = resources.gpus < 1 ? gpus * static_cast<int>(1 / resources.gpus + 1e-9)
                                         : gpus / static_cast<int>(resources.gpus);
  return std::min(by_cpus, by_gpus);
}

int GroupPlacer::all_seats() const {
  int seats = 0;
  for (const auto& [worker, host] : hosts_) seats += host.seats;
  return seats;
}

int GroupPlacer::free_seats() const {
  int seats = 0;
  for (const auto& [worker, host] : hosts_) {
    seats += host.seats < ranks_ ? host.free : host.free - host.free % ranks_;
  }
  return seats;
}

std::vector<GroupPlacer::Part> GroupPlacer::reserve_on(std::uint64_t worker) {
  const auto found = hosts_.find(worker);
  if (found == hosts_.end() || found->second.free < ranks_) return {};
  Host& host = found->second;
  host.free -= ranks_;
  int first = 0;
  while (!host.groups.insert(first).second) first += ranks_;
  return {{worker, ranks_, first}};
}

std::vector<GroupPlacer::Part> GroupPlacer::reserve() {
  std::vector<Part> small;
  for (const auto& [worker, host] : hosts_) {
    if (host.free >= ranks_) return reserve_on(worker);
    if (host.seats < ranks_ && host.free > 0) small.push_back({worker, host.free});
  }
  std::ranges::stable_sort(small, std::greater(), &Part::ranks);  // As few hosts as will do.
  std::vector<Part> parts;
  int wanted = ranks_;
  for (const Part& part : small) {
    if (wanted > 0)
      wanted -= parts.emplace_back(Part{part.worker, std::min(part.ranks, wanted)}).ranks;
  }
  if (wanted > 0) return {};
  for (const Part& part : parts) hosts_.at(part.worker).free -= part.ranks;
  return parts;
}

void GroupPlacer::release(const Part& part) {
  const auto host = hosts_.find(part.worker);
  if (host == hosts_.end()) return;
  host->second.free += part.ranks;
  if (part.first_seat) host->second.groups.erase(*part.first_seat);
}

}  // namespace rung
