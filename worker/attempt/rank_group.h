#pragma once

#include "base/background_thread.h"
#include "proto/link.h"
#include "worker/attempt/follower.h"
#include "worker/attempt/supervised_attempt.h"
#include "worker/ranks/local_ranks.h"

namespace rung {

// This worker's part in a group of ranks. The leader runs the group's attempts; any other worker
// is a Follower. Any failure closes the whole group.
class RankGroup : private AttemptHost {
 public:
  // The references must outlive it.
  RankGroup(EventLoop& loop, Link& link, const v1::Welcome& sweep,
            std::unique_ptr<CheckpointTransport> transport, const v1::OpenGroup& layout,
            Seats seats, KernelKills& kills);
  ~RankGroup() override { transport_->cancel(); }

  UsageMeter::Subject to_measure() const;
  // A trial that ran out of memory is not said to have ended until memory has been measured again,
  // since the scheduler must know who else holds it.
  bool awaits_measurement() const { return measurement_ == Measurement::kWanted; }
  void on_measurement_begun();
  void on_measured();
  void unpin() { ranks_.unpin(); }

  void start(const v1::Start& start);
  void on_verdict(const v1::Verdict& verdict);
  void on_answer(const v1::AskedValue& answer);
  void on_rank_event(const v1::FromRank& event);
  void on_leader(const v1::ToRanks& relay);
  // Idle ranks get a moment to exit by themselves. Busy ones are killed, for this cause.
  void close(v1::AttemptEnded::Cause cause);

  // Acts on what the last turn of the loop has brought about.
  void advance();
  // True when no process is left, and nothing remains to be said.
  bool is_closed() const {
    return kill_at_ && !attempt_ && !ranks_.are_running() && files_ == Files::kHandedIn;
  }

 private:
  // Of the latest attempt. Ranks that work in the sweep folder never have any to hand in.
  enum class Files { kInUse, kOnTheirWay, kHandedIn };
  enum class Measurement { kNotWanted, kWanted, kUnderWay, kDone };

  void tell_ranks(const Json& message) override;
  void tell_scheduler(v1::Report report) override;
  void warn_user(TrialId trial, const std::string& text) override;
  void pass_on_ask(v1::Ask ask) override;
  void pass_on_note(AttemptId attempt, const Json& notes) override;
  void in_background(std::function<void()> work,
                     std::function<void(std::exception_ptr)> done) override;
  double now() const override { return clock_.now(); }

  void on_line(const v1::FromRank& event);
  bool are_all_greeted() const;
  void on_new_attempt();
  void send_group_usage(bool reset_peaks);
  bool has_been_measured();
  void send_logs_if_due();
  // Returns true once it has been done.
  bool hand_in();
  void report_end(v1::AttemptEnded outcome);

  Link& link_;
  const v1::Welcome& sweep_;
  std::unique_ptr<CheckpointTransport> transport_;
  v1::OpenGroup layout_;
  std::vector<bool> greeted_;
  mutable AwakeClock clock_;  // Time spent suspended is no epoch's.
  bool lost_rank_ = false;
  std::optional<double> kill_at_;     // Set once the group is closing.
  std::optional<double> give_up_at_;  // On transfers, if it was told to close.
  v1::Start start_;
  int attempts_ = 0;
  bool has_reported_ = false;  // These three are of the latest attempt.
  v1::ResourceFault resource_fault_ = v1::NO_RESOURCE_FAULT;
  Measurement measurement_ = Measurement::kNotWanted;
  bool may_resume_ = true;
  Files files_ = Files::kHandedIn;
  double logs_due_ = 0;
  std::optional<v1::AttemptEnded> hand_in_fault_;
  bool has_handed_in_after_exit_ = false;
  LocalRanks ranks_;
  std::optional<Follower> follower_;
  std::optional<SupervisedAttempt> attempt_;
  Mailbox mailbox_;
  BackgroundThread disk_thread_;
};

}  // namespace rung
