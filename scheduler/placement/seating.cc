#include "scheduler/placement/seating.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace rung {

int seats_for(const SweepSpec::Resources& resources, int cpus, int gpus) {
  const int by_cpus = cpus / resources.cpus;
  if (!resources.needs_gpus()) return by_cpus;
  // A fraction never straddles two GPUs. The margin lets 0.1 fit ten times.
  const int by_gpus = *resources.gpus < 1 ? gpus * static_cast<int>(1 / *resources.gpus + 1e-9)
                                          : gpus / static_cast<int>(*resources.gpus);
  return std::min(by_cpus, by_gpus);
}

void Seating::add_worker(WorkerId worker, const Host& host) {
  Worker& added = hosts_[worker] = {
      .seats = seats_for(resources_, host.cpus, static_cast<int>(host.gpus.size())),
      .may_span = host.may_span};
  for (int seat = 0; seat < added.seats; ++seat) added.free.insert(seat);
  for (int gpu = 0; gpu < std::ssize(host.gpus) && resources_.gpus != 0; ++gpu) {
    // A process can use only one slice, and NCCL none.
    const bool is_unfit = host.gpus[gpu].is_slice && !resources_.gpus && resources_.ranks > 1;
    if (!is_unfit) added.gpus.push_back(gpu);
  }
  count_loose_gpus();
}

void Seating::remove_worker(WorkerId worker) {
  hosts_.erase(worker);
  count_loose_gpus();
}

void Seating::count_loose_gpus() {
  loose_gpus_ = 0;
  for (const auto& [worker, host] : hosts_) {
    const int usable = std::min(host.seats, static_cast<int>(host.gpus.size()));
    if (host.may_span && usable < resources_.ranks) loose_gpus_ += usable;
  }
}

bool Seating::gives_gpus(const Worker& host) const {
  if (host.gpus.empty() || resources_.gpus) return !host.gpus.empty();
  return std::min<std::int64_t>(host.seats, std::ssize(host.gpus)) >= resources_.ranks ||
         (host.may_span && std::max<std::int64_t>(loose_gpus_, gpus_to_come_) >= resources_.ranks);
}

bool Seating::gives_any_gpus() const {
  return std::ranges::any_of(hosts_, [this](const auto& host) { return gives_gpus(host.second); });
}

int Seating::most_ranks_of_a_group(const Worker& host) const {
  return chooses_gpus(host) ? std::min(host.seats, static_cast<int>(host.gpus.size())) : host.seats;
}

int Seating::all_seats() const {
  int seats = 0;
  for (const auto& [worker, host] : hosts_) seats += host.seats;
  return seats;
}

int Seating::free_seats() const {
  int seats = loose_seats();
  for (const auto& [worker, host] : hosts_) {
    if (most_ranks_of_a_group(host) < resources_.ranks) continue;
    seats += static_cast<int>(host.free.size()) / resources_.ranks * resources_.ranks;
  }
  return seats;
}

int Seating::loose_seats() const {
  int seats = 0;
  for (const auto& [worker, host] : hosts_) {
    const int most = most_ranks_of_a_group(host);
    if (most < resources_.ranks) seats += std::min(most, static_cast<int>(host.free.size()));
  }
  return seats;
}

// Fractions go round the GPUs, so that they are spread before any is shared.
std::vector<int> Seating::fixed_gpus(const Worker& host, int seat) const {
  if (!resources_.needs_gpus()) return {};
  if (*resources_.gpus < 1) return {seat % static_cast<int>(host.gpus.size())};
  std::vector<int> gpus(static_cast<std::size_t>(*resources_.gpus));
  std::iota(gpus.begin(), gpus.end(), seat * static_cast<int>(gpus.size()));
  return gpus;
}

void Seating::add_whole_groups(WorkerId worker, const std::set<int>& free, const Filter& is_usable,
                               std::vector<Allocation>& options) const {
  const Worker& host = hosts_.at(worker);
  const int ranks = resources_.ranks, gpus = static_cast<int>(host.gpus.size());
  const bool chooses = chooses_gpus(host);
  const int choices = chooses ? gpus / std::gcd(gpus, ranks) : 1;
  std::set<std::vector<int>> offered;
  for (const int first : free) {
    if (first % ranks != 0) continue;
    Allocation::Part part{worker};
    for (int seat = first; seat < first + ranks && free.contains(seat); ++seat) {
      part.seats.push_back({seat, fixed_gpus(host, seat)});
    }
    for (int choice = 0; std::ssize(part.seats) == ranks && choice < choices; ++choice) {
      for (int rank = 0; chooses && rank < ranks; ++rank) {
        part.seats[rank].gpus = {host.gpus[(choice * ranks + rank) % gpus]};
      }
      if (offered.contains(part.gpus()) || !is_usable({{part}})) continue;
      offered.insert(part.gpus());
      options.push_back({{part}});
    }
    if (!resources_.needs_gpus() && !offered.empty()) return;  // Later seats offer nothing new.
  }
}

// As many of the worker's seats as one group could take, on different GPUs where they can be: NCCL
// refuses two ranks on one.
Allocation::Part Seating::loose_part(WorkerId worker, std::set<int> free) const {
  const Worker& host = hosts_.at(worker);
  std::vector<int> emptiest = host.gpus;
  std::ranges::stable_sort(emptiest, {}, [&](int gpu) {
    return host.ranks_on_gpu.contains(gpu) ? host.ranks_on_gpu.at(gpu) : 0;
  });
  Allocation::Part part{worker};
  while (!free.empty() && std::ssize(part.seats) < most_ranks_of_a_group(host)) {
    const auto apart = std::ranges::find_if(free, [&](int seat) {
      return std::ranges::count(part.seats, fixed_gpus(host, seat), &Seat::gpus) == 0;
    });
    const int seat = free.extract(apart == free.end() ? free.begin() : apart).value();
    part.seats.push_back({seat, chooses_gpus(host) ? std::vector{emptiest[part.seats.size()]}
                                                   : fixed_gpus(host, seat)});
  }
  return part;
}

std::optional<Allocation> Seating::combine(std::vector<Allocation::Part> parts) const {
  // As few hosts as will do.
  std::ranges::stable_sort(parts, std::greater(),
                           [](const Allocation::Part& part) { return part.seats.size(); });
  Allocation allocation;
  std::size_t wanted = resources_.ranks;
  for (Allocation::Part& part : parts) {
    part.seats.resize(std::min(wanted, part.seats.size()));
    wanted -= allocation.parts.emplace_back(std::move(part)).seats.size();
    if (wanted == 0) return allocation;
  }
  return std::nullopt;
}

std::vector<Allocation> Seating::options(const Filter& is_usable,
                                         const std::vector<Allocation::Part>& vacated) const {
  std::vector<Allocation> options;
  std::array<std::vector<Allocation::Part>, 2> loose;  // Without GPUs, and with.
  for (const auto& [worker, host] : hosts_) {
    std::set<int> free = host.free;
    for (const Allocation::Part& part : vacated) {
      if (part.worker != worker) continue;
      for (const Seat& seat : part.seats) free.insert(seat.number);
    }
    if (most_ranks_of_a_group(host) >= resources_.ranks) {
      add_whole_groups(worker, free, is_usable, options);
    } else if (!free.empty()) {
      loose.at(gives_gpus(host)).push_back(loose_part(worker, std::move(free)));
    }
  }
  for (std::vector<Allocation::Part>& parts : loose) {
    for (std::optional<Allocation> group; (group = combine(parts));) {
      if (is_usable(*group)) options.push_back(*group);
      std::erase_if(parts, [&](const Allocation::Part& part) {
        return std::ranges::count(group->parts, part.worker, &Allocation::Part::worker) > 0;
      });
    }
  }
  return options;
}

void Seating::take(const Allocation::Part& part) {
  Worker& host = hosts_.at(part.worker);
  for (const Seat& seat : part.seats) {
    host.free.erase(seat.number);
    for (const int gpu : seat.gpus) ++host.ranks_on_gpu[gpu];
  }
}

void Seating::release(const Allocation::Part& part) {
  const auto host = hosts_.find(part.worker);
  if (host == hosts_.end()) return;
  for (const Seat& seat : part.seats) {
    host->second.free.insert(seat.number);
    for (const int gpu : seat.gpus) --host->second.ranks_on_gpu[gpu];
  }
}

}  // namespace rung
