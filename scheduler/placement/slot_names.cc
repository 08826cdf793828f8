#include "scheduler/placement/slot_names.h"

#include <algorithm>
#include <ranges>

#include "base/lists.h"
#include "base/text.h"

namespace rung {

const std::string& SlotNames::host_of(const Allocation& allocation) const {
  return ledger_.workers().at(allocation.parts.front().worker).name;
}

std::string SlotNames::slot(const Allocation& allocation) {
  Seats seats;
  for (const Allocation::Part& part : allocation.parts) {
    for (const Seat& seat : part.seats) seats.emplace_back(part.worker, seat.number);
  }
  if (const auto known = slots_.find(seats); known != slots_.end()) return known->second.second;
  std::set<int> taken;
  for (const auto& [others, slot] : slots_) taken.insert(slot.first);
  int number = 0;
  while (taken.contains(number)) ++number;
  return (slots_[seats] = {number, fmt::format("{}/{}", host_of(allocation), number)}).second;
}

std::string SlotNames::gpus(const Allocation& allocation) const {
  const Allocation::Part& leader = allocation.parts.front();
  const auto& gpus = ledger_.workers().at(leader.worker).gpus;
  return joined(transformed(leader.gpus(), [&](int gpu) { return gpus.at(gpu)->gpu.name; }), ",");
}

std::string SlotNames::suspect(const Allocation& allocation) {
  if (!gpus_vary_ || !allocation.has_gpus()) return slot(allocation);
  std::string& name = gpu_names_[{allocation.parts.front().worker, gpus(allocation)}];
  // Two jobs on one node may each know their own GPU as number 0.
  for (int count = 1; name.empty(); ++count) {
    const std::string next = fmt::format("{}/gpu{}{}", host_of(allocation), gpus(allocation),
                                         count > 1 ? fmt::format("#{}", count) : "");
    if (std::ranges::count(gpu_names_ | std::views::values, next) == 0) name = next;
  }
  return name;
}

std::set<std::string> SlotNames::forget(WorkerId worker) {
  std::set<std::string> names;
  std::erase_if(gpu_names_, [&](const auto& entry) {
    if (entry.first.first == worker) names.insert(entry.second);
    return entry.first.first == worker;
  });
  std::erase_if(slots_, [&](const auto& entry) {
    if (std::ranges::count(entry.first, worker, &Seats::value_type::first) == 0) return false;
    names.insert(entry.second.second);
    return true;
  });
  return names;
}

}  // namespace rung
