#pragma once

#include <memory>

#include "base/json_fwd.h"
#include "proto/scheduler.pb.h"
#include "storage/checkpoints/layout.h"
#include "worker/ranks/rank_process.h"
#include "worker/ranks/resource_faults.h"
#include "worker/ranks/seats.h"
#include "worker/ranks/usage_meter.h"

namespace rung {

// Those of a group's ranks that run on this host. For the loop's thread.
class LocalRanks {
 public:
  using Listener = std::function<void(const v1::FromRank&)>;

  // A rank that cannot be started is reported as having failed. The references must outlive this.
  LocalRanks(EventLoop& loop, const v1::Welcome& sweep, const SweepFolder& folder,
             const v1::OpenGroup& layout, Seats seats, KernelKills& kills, Listener listener);

  std::size_t count() const { return seats_.ranks.size(); }
  bool are_running() const;
  std::vector<UsageMeter::Rank> to_measure() const;
  // Lets them run on any of the worker's CPUs.
  void unpin();

  void open_logs(AttemptId attempt);
  // Brings the logs up to date with all that the ranks have printed.
  void flush_logs();
  // Of the first rank here.
  std::string log_tail();

  // To every rank. A `trial` message gains the fields that differ from rank to rank.
  void send(Json message);
  void hang_up();
  void kill();

 private:
  RankProcess::Options options_for(int local_rank) const;
  void start(EventLoop& loop, int local_rank);
  void tell(int local_rank, v1::FromRank event);

  const v1::Welcome& sweep_;
  const SweepFolder& folder_;
  v1::OpenGroup layout_;
  int first_rank_;
  Seats seats_;
  KernelKills& kills_;
  double working_since_ = monotonic_seconds();
  Listener listener_;
  Mailbox mailbox_;
  std::vector<std::unique_ptr<RankProcess>> ranks_;
};

int world_size_of(const v1::OpenGroup& layout);

}  // namespace rung
