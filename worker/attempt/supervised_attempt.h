#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <optional>

#include "base/cadence.h"
#include "base/json.h"
#include "base/process.h"
#include "proto/scheduler.pb.h"
#include "worker/attempt/publisher.h"
#include "worker/attempt/save_planner.h"

namespace rung {

// How an attempt reaches the world.
class AttemptHost {
 public:
  virtual ~AttemptHost() = default;
  virtual void tell_ranks(const Json& message) = 0;
  virtual void tell_scheduler(v1::Report report) = 0;
  virtual void warn_user(TrialId trial, const std::string& text) = 0;
  virtual void pass_on_ask(v1::Ask ask) = 0;
  virtual void pass_on_note(AttemptId attempt, const Json& notes) = 0;
  // Runs `work` off the loop's thread, and then `done` on it, with what `work` threw, if anything.
  virtual void in_background(std::function<void()> work,
                             std::function<void(std::exception_ptr)> done) = 0;
  virtual double now() const = 0;
};

// How an attempt ends if its worker's own part in it throws `error`.
v1::AttemptEnded ending_for(const std::exception_ptr& error, const CheckpointTransport& transport);

// The worker's side of one launch of a trial: it brings the ranks' messages together, publishes
// their checkpoints and passes on the scheduler's verdicts.
//
// While one epoch's checkpoint is being made durable, the next may train, and so it may while
// the ranks still write that checkpoint in the background. Only epochs that are
// quicker than the disk get further ahead, for a few milliseconds, and are then committed together.
// Reports that were complete when the attempt failed are still delivered.
class SupervisedAttempt {
 public:
  using Cause = v1::AttemptEnded;

  // The references must outlive it.
  SupervisedAttempt(AttemptHost& host, CheckpointTransport& transport, const v1::Welcome& sweep,
                    v1::Start start, int world_size);

  AttemptId id() const { return {start_.trial(), start_.attempt()}; }

  void on_message(const v1::FromRank& event, const Json& message);
  // `greeted` is false if the rank never spoke the protocol.
  void on_exit(const v1::FromRank& event, bool greeted);
  void on_verdict(const v1::Verdict& verdict);
  void on_answer(const v1::AskedValue& answer);
  // Enforces limits.epoch_timeout.
  void on_tick();
  // Ends the attempt. The first cause stands, unless a later one explains it.
  void end(Cause::Cause cause, std::string_view error, const std::string& log_tail = "");

  // Allows for a process's start in the time limit of the first epoch, until `on_ranks_ready`.
  void on_ranks_starting();
  void on_ranks_ready() { since_ = host_.now(); }

  // True once the attempt has failed, and the ranks have had time to show why.
  bool has_failed() const;
  // How it ended, once nothing is left to deliver.
  std::optional<v1::AttemptEnded> outcome() const;

 private:
  void begin();
  void on_round(const std::vector<Json>& messages);
  void pass_on_ask(const std::vector<Json>& messages);
  void answer_reduction(const std::vector<Json>& messages);
  void accept_report(const std::vector<Json>& messages);
  std::int64_t early_step(const Json& report);
  void on_written(int epoch);
  void accept_attachment(const Json& message);
  void accept_note(const Json& notes);
  v1::Report new_report(int epoch) const;
  void move_on();
  void publish_backlog();
  void decide(v1::Verdict::Action action);
  // Runs `step`, ending the attempt if it throws.
  void guarded(const std::function<void()>& step);

  AttemptHost& host_;
  CheckpointTransport& transport_;
  const CheckpointStore& store_;
  const v1::Welcome& sweep_;
  const Criteria criteria_;
  const Cadence cadence_;
  v1::Start start_;
  SavePlanner planner_;

  std::vector<Json> round_;  // Each rank's next message; null for those yet to send it.
  int epoch_;                // The last that the ranks reported.
  int until_;
  std::shared_ptr<Publisher> publisher_;  // Shared with the background, which may outlast us.
  std::vector<v1::Report> backlog_;       // Waiting for those in flight.
  std::size_t in_flight_ = 0;             // Checkpoints being verified, published or judged.
  double flight_began_ = 0;
  // By epoch, the ranks that have said they are writing, less those that have said they are done.
  std::map<int, int> writers_;
  std::deque<int> saves_under_way_;  // The epochs of checkpoints that are yet to be committed.
  int published_ = 0;                // The last epoch that has left the backlog.
  int unsaved_epoch_ = 0;            // The latest that the ranks were told not to save.
  std::int64_t early_step_ = 0;      // Of a report that came before it was due.
  bool has_begun_ = false;           // The ranks have been told of the trial.
  bool is_last_ = false;             // The trainer has chosen to end at this epoch.
  bool ranks_waiting_ = false;       // For a decision.
  bool concluded_ = false;           // The ranks have been told to pause or stop.
  double since_;                     // When the ranks last had something to do.

  std::optional<v1::AttemptEnded> outcome_;
  double settled_at_ = 0;
  bool config_unseen_ = false;
  v1::AttemptEnded::StopsSweep stops_sweep_ = v1::AttemptEnded::NEVER;
  std::uint64_t room_wanted_ = 0;  // On the sweep's disk, for a failure not to be put down to it.
  std::vector<bool> gave_error_;
};

}  // namespace rung
