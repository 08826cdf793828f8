#pragma once

#include <map>
#include <set>

#include "scheduler/placement/ledger.h"

namespace rung {

// What the catalog and the user call the places where trials run. Pure.
class SlotNames {
 public:
  // `ledger` must outlive it. `gpus_vary` if a slot does not always have the same GPUs.
  SlotNames(const Ledger& ledger, bool gpus_vary) : ledger_(ledger), gpus_vary_(gpus_vary) {}

  // As in "node7/2". The same seats always get the same name.
  std::string slot(const Allocation& allocation);
  // As in "0,1", on the leader's host.
  std::string gpus(const Allocation& allocation) const;
  // What is to blame if trials fail there that train elsewhere: the slot, or else its GPUs, as in
  // "node7/gpu1".
  std::string suspect(const Allocation& allocation);
  // Returns the names that involved the worker, which may now be given to others.
  std::set<std::string> forget(WorkerId worker);

 private:
  using Seats = std::vector<std::pair<WorkerId, int>>;

  const std::string& host_of(const Allocation& allocation) const;

  const Ledger& ledger_;
  bool gpus_vary_;
  std::map<Seats, std::pair<int, std::string>> slots_;  // With their numbers.
  std::map<std::pair<WorkerId, std::string>, std::string> gpu_names_;
};

}  // namespace rung
