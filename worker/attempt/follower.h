#pragma once

#include <deque>

#include "proto/link.h"
#include "worker/attempt/supervised_attempt.h"
#include "worker/ranks/local_ranks.h"

namespace rung {

// A worker's part in a group that another leads. It carries messages between its ranks and the
// leader, in order, and gives its ranks the paths that they have on this host. If they do not work
// in the sweep folder, the leader takes them to be writing until their files have arrived there.
// For the loop's thread.
class Follower {
 public:
  // The references must outlive it. Of `host` it uses only the background.
  Follower(AttemptHost& host, Link& link, CheckpointTransport& transport, LocalRanks& ranks,
           std::uint64_t group)
      : host_(host), link_(link), transport_(transport), ranks_(ranks), group_(group) {}

  void on_leader(const v1::ToRanks& relay);
  void on_rank_event(const v1::FromRank& event);

 private:
  // Events for the leader, which may have to wait for some work, and hold up those behind them.
  struct Step {
    std::vector<v1::FromRank> events;
    std::function<void()> work;
  };

  void begin_trial(Json message);
  void tell_ranks(Json message);
  void on_report(v1::FromRank event, Json message);
  void on_written(const v1::FromRank& event, int epoch);
  void enqueue(Step step);
  void move_on();
  void fail(const v1::AttemptEnded& fault);

  AttemptHost& host_;
  Link& link_;
  CheckpointTransport& transport_;
  LocalRanks& ranks_;
  std::uint64_t group_;
  v1::Start start_;
  std::map<int, std::vector<v1::FromRank>> written_;  // By epoch, what is yet to be said.
  std::deque<Step> steps_;
  bool is_working_ = false;
};

}  // namespace rung
