#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "scheduler/placement/allocation.h"
#include "scheduler/spec/sweep_spec.h"

namespace rung {

// How many ranks a host with these CPUs and GPUs can hold, if its memory allows.
int seats_for(const SweepSpec::Resources& resources, int cpus, int gpus);

// Lists the ways to seat one more group of ranks, by CPUs and GPUs alone. Pure.
//
// A group sits on one worker, side by side, if any worker could hold it. Only workers too small
// for that are combined. With a number in resources.gpus a seat always has the same GPUs; with
// `auto` it may have any, and each of a group's ranks has its own.
class Seating {
 public:
  using Filter = std::function<bool(const Allocation&)>;

  // `gpus_to_come` is how many the sweep's launcher will bring in all.
  Seating(const SweepSpec::Resources& resources, std::int64_t gpus_to_come)
      : resources_(resources), gpus_to_come_(gpus_to_come) {}

  void add_worker(WorkerId worker, const Host& host);
  void remove_worker(WorkerId worker);
  bool has_worker(WorkerId worker) const { return hosts_.contains(worker); }
  bool gives_gpus(WorkerId worker) const { return gives_gpus(hosts_.at(worker)); }
  bool gives_any_gpus() const;

  int seats_on(WorkerId worker) const { return hosts_.at(worker).seats; }
  int all_seats() const;
  // Without those that a worker has left over beside its whole groups.
  int free_seats() const;
  // Of the free seats, those that wait to be combined with another worker's.
  int loose_seats() const;

  // For each worker, one for each choice of GPUs. The seats of `vacated` count as free.
  std::vector<Allocation> options(const Filter& is_usable,
                                  const std::vector<Allocation::Part>& vacated = {}) const;
  void take(const Allocation::Part& part);
  void release(const Allocation::Part& part);

 private:
  struct Worker {
    int seats = 0;
    std::set<int> free;
    std::vector<int> gpus;  // Those that this sweep's ranks can use.
    bool may_span = true;
    std::map<int, int> ranks_on_gpu;
  };

  bool gives_gpus(const Worker& host) const;
  // Whether each rank there gets one GPU, which may be any.
  bool chooses_gpus(const Worker& host) const { return !resources_.gpus && gives_gpus(host); }
  int most_ranks_of_a_group(const Worker& host) const;
  std::vector<int> fixed_gpus(const Worker& host, int seat) const;
  void add_whole_groups(WorkerId worker, const std::set<int>& free, const Filter& is_usable,
                        std::vector<Allocation>& options) const;
  Allocation::Part loose_part(WorkerId worker, std::set<int> free) const;
  std::optional<Allocation> combine(std::vector<Allocation::Part> parts) const;
  void count_loose_gpus();

  SweepSpec::Resources resources_;
  std::int64_t gpus_to_come_;
  std::map<WorkerId, Worker> hosts_;
  int loose_gpus_ = 0;  // Of the workers that have too few for a whole group.
};

}  // namespace rung
