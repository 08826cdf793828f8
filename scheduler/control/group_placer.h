#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// How many ranks a host with these CPUs and GPUs can hold.
int seats_for(const SweepSpec::Resources& resources, int cpus, int gpus);

// Finds room for groups of ranks among the workers. Pure.
class GroupPlacer {
 public:
  struct Part {
    std::uint64_t worker = 0;
    int ranks = 0;
    // On a worker that holds whole groups, the ranks sit side by side from this seat. A slot is
    // then always the same CPUs and GPUs.
    std::optional<int> first_seat;

    auto operator<=>(const Part&) const = default;
  };

  explicit GroupPlacer(int ranks_per_group) : ranks_(ranks_per_group) {}

  void add_worker(std::uint64_t worker, int seats) { hosts_[worker] = {seats, seats}; }
  void remove_worker(std::uint64_t worker) { hosts_.erase(worker); }
  bool has_worker(std::uint64_t worker) const { return hosts_.contains(worker); }
  int all_seats() const;
  // Without those that a worker has left over beside its whole groups.
  int free_seats() const;

  // One worker if any has room. Only workers too small ever to hold a group are combined. Empty if
  // there is no room.
  std::vector<Part> reserve();
  // The same, on this worker alone.
  std::vector<Part> reserve_on(std::uint64_t worker);
  void release(const Part& part);

 private:
  struct Host {
    int seats;
    int free;
    std::set<int> groups;  // The first seat of each whole group.
  };

  int ranks_;
  std::map<std::uint64_t, Host> hosts_;
};

}  // namespace rung
