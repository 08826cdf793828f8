#include "worker/attempt/rank_group.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "proto/trial/trial_client.h"
#include "worker/ranks/trainer_message.h"

namespace rung {
namespace {

constexpr double kSecondsToExit = 3;
constexpr double kSecondsBetweenLogs = 1;

}  // namespace

RankGroup::RankGroup(EventLoop& loop, Link& link, const v1::Welcome& sweep,
                     std::unique_ptr<CheckpointTransport> transport, const v1::OpenGroup& layout,
                     Seats seats, KernelKills& kills)
    : link_(link),
      sweep_(sweep),
      transport_(std::move(transport)),
      layout_(layout),
      greeted_(world_size_of(layout)),
      ranks_(loop, sweep, transport_->store().folder(), layout, std::move(seats), kills,
             [this](const v1::FromRank& event) { on_rank_event(event); }),
      mailbox_(loop) {
  if (layout_.node() == 0) return;
  follower_.emplace(static_cast<AttemptHost&>(*this), link, *transport_, ranks_, layout.group());
}

void RankGroup::start(const v1::Start& start) {
  // The scheduler will hear that the group has closed, and try another. A rank that was lost
  // earlier in this turn of the loop has yet to close it, and an attempt would wait for that rank
  // for ever.
  if (kill_at_ || lost_rank_) return;
  start_ = start;
  may_resume_ = true;
  on_new_attempt();
  attempt_.emplace(static_cast<AttemptHost&>(*this), *transport_, sweep_, start,
                   world_size_of(layout_));
  ranks_.open_logs(attempt_->id());
  if (!are_all_greeted()) attempt_->on_ranks_starting();
}

bool RankGroup::are_all_greeted() const { return std::ranges::count(greeted_, false) == 0; }

void RankGroup::on_verdict(const v1::Verdict& verdict) {
  may_resume_ = verdict.action() != v1::Verdict::STOP;
  if (attempt_) attempt_->on_verdict(verdict);
}

void RankGroup::on_answer(const v1::AskedValue& answer) {
  if (attempt_) attempt_->on_answer(answer);
}

void RankGroup::on_rank_event(const v1::FromRank& event) {
  if (kill_at_) return;
  // The first rank to fail may take the others with it.
  if (resource_fault_ == v1::NO_RESOURCE_FAULT) resource_fault_ = event.resource_fault();
  if (follower_) {
    follower_->on_rank_event(event);
  } else if (event.has_fault()) {
    if (attempt_) attempt_->end(event.fault().cause(), event.fault().error());
  } else if (event.has_line()) {
    on_line(event);
  } else {
    if (attempt_) attempt_->on_exit(event, greeted_.at(event.rank()));
    lost_rank_ = true;
  }
}

void RankGroup::on_line(const v1::FromRank& event) {
  try {
    const Json message = parse_trainer_message(event.line());
    if (message.value("type", Json()) != "hello") {
      // A script's process is gone by the time that its attempt ends.
      if (!sweep_.script().empty() && message.value("type", Json()) == "report" &&
          !std::exchange(has_reported_, true))
        send_group_usage(false);
      if (attempt_) return attempt_->on_message(event, message);
      // With no trial to fail, it is tried again once there is one.
      lost_rank_ = lost_rank_ || message.value("type", Json()) == "failed";
      return;
    }
    if (const Json protocol = message.value("protocol", Json());
        protocol != kTrialProtocolVersion) {
      throw Error(
          "the trainer speaks trial protocol {}, and this rung speaks {}; install the same "
          "version of both.",
          to_text(protocol), kTrialProtocolVersion);
    }
    greeted_.at(event.rank()) = true;
    if (!are_all_greeted()) return;
    link_.add().mutable_group_ready()->set_group(layout_.group());
    if (attempt_) attempt_->on_ranks_ready();
  } catch (const Error& error) {
    if (attempt_) attempt_->end(v1::AttemptEnded::ERROR, error.what());
    lost_rank_ = true;
  }
}

void RankGroup::on_leader(const v1::ToRanks& relay) {
  if (!follower_ || kill_at_) return;
  if (relay.has_start()) on_new_attempt();
  follower_->on_leader(relay);
}

void RankGroup::tell_ranks(const Json& message) {
  ranks_.send(message);
  if (layout_.ranks_by_node_size() == 1) return;
  v1::ToRanks& relay = *link_.add().mutable_to_ranks();
  relay.set_group(layout_.group());
  relay.set_line(to_text(message));
  if (message["type"] == "trial") *relay.mutable_start() = start_;
}

void RankGroup::tell_scheduler(v1::Report report) {
  *link_.add().mutable_report() = std::move(report);
}

void RankGroup::warn_user(TrialId trial, const std::string& text) {
  v1::Warning& warning = *link_.add().mutable_warning();
  warning.set_trial(trial);
  warning.set_text(text);
}

void RankGroup::pass_on_ask(v1::Ask ask) { *link_.add().mutable_ask() = std::move(ask); }

void RankGroup::pass_on_note(AttemptId attempt, const Json& notes) {
  v1::Note& note = *link_.add().mutable_note();
  note.set_trial(attempt.trial);
  note.set_attempt(attempt.number);
  note.set_notes(to_text(notes));
}

void RankGroup::in_background(std::function<void()> work,
                              std::function<void(std::exception_ptr)> done) {
  disk_thread_.post([this, work = std::move(work), done = std::move(done)] {
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    mailbox_.post([done, error] { done(error); });
  });
}

void RankGroup::close(v1::AttemptEnded::Cause cause) {
  if (!give_up_at_) give_up_at_ = now() + kSecondsToExit;
  if (kill_at_) return;
  // Ranks that have had no trial have nothing to finish, and may be deep in their imports.
  kill_at_ = now() + (attempt_ || attempts_ == 0 ? 0 : kSecondsToExit);
  if (attempt_) {
    attempt_->end(cause, cause == v1::AttemptEnded::PREEMPTED ? "its worker was told to stop" : "");
  } else {
    ranks_.hang_up();
  }
}

void RankGroup::advance() {
  if (attempt_) {
    attempt_->on_tick();
    if (attempt_->has_failed()) kill_at_ = now();
    auto outcome = attempt_->outcome();
    // After a failure the trial is not free until its ranks are dead: they may still be writing.
    if (outcome && (!kill_at_ || !ranks_.are_running()) && hand_in() && has_been_measured()) {
      report_end(std::move(*outcome));
    }
  }
  if (!attempt_ && kill_at_ && !ranks_.are_running()) {
    // Once more, for what the processes wrote as they exited.
    if (files_ == Files::kHandedIn && attempts_ > 0 && transport_->streams() &&
        !std::exchange(has_handed_in_after_exit_, true))
      files_ = Files::kInUse;
    hand_in();
  }
  send_logs_if_due();
  if (lost_rank_ && !attempt_) close(v1::AttemptEnded::INTERRUPTED);
  if (kill_at_ && now() >= *kill_at_) ranks_.kill();
  if (give_up_at_ && now() >= *give_up_at_) transport_->cancel();
}

void RankGroup::report_end(v1::AttemptEnded outcome) {
  if (hand_in_fault_ && outcome.cause() == v1::AttemptEnded::FINISHED) {
    outcome.MergeFrom(*hand_in_fault_);
  }
  const bool failed = outcome.cause() != v1::AttemptEnded::FINISHED;
  const std::string tail = ranks_.log_tail();
  if (failed && outcome.log_tail().empty()) outcome.set_log_tail(tail);
  if (outcome.cause() == v1::AttemptEnded::ERROR || outcome.cause() == v1::AttemptEnded::CRASH)
    outcome.set_resource_fault(resource_fault_);
  if (!failed && sweep_.script().empty()) send_group_usage(true);
  *link_.add().mutable_attempt_ended() = std::move(outcome);
  attempt_.reset();
}

UsageMeter::Subject RankGroup::to_measure() const {
  const bool is_busy = follower_ ? attempts_ > 0 : attempt_.has_value();
  return {layout_.group(), attempts_, is_busy, ranks_.to_measure()};
}

void RankGroup::send_group_usage(bool reset_peaks) {
  *link_.add().mutable_group_usage() = measure_quickly(to_measure(), reset_peaks);
}

bool RankGroup::has_been_measured() {
  if (resource_fault_ == v1::NO_RESOURCE_FAULT || resource_fault_ == v1::GPU_FAULT || give_up_at_)
    return true;
  if (measurement_ == Measurement::kNotWanted) measurement_ = Measurement::kWanted;
  return measurement_ == Measurement::kDone;
}

void RankGroup::on_measurement_begun() {
  if (awaits_measurement()) measurement_ = Measurement::kUnderWay;
}

void RankGroup::on_measured() {
  if (measurement_ == Measurement::kUnderWay) measurement_ = Measurement::kDone;
  if (!attempt_ || !layout_.mps() || !shows_mps_refusal(ranks_.log_tail())) return;
  resource_fault_ = v1::GPU_FAULT;
  attempt_->end(v1::AttemptEnded::ERROR, "it could not reach its GPU through MPS");
}

void RankGroup::on_new_attempt() {
  ++attempts_;
  has_reported_ = false;
  resource_fault_ = v1::NO_RESOURCE_FAULT;
  if (!transport_->streams()) return;
  files_ = Files::kInUse;
  logs_due_ = now() + kSecondsBetweenLogs;
}

void RankGroup::send_logs_if_due() {
  if (files_ != Files::kInUse || now() < logs_due_) return;
  logs_due_ = INFINITY;  // Until these are sent.
  in_background([this] { transport_->send_logs(); },
                [this](const std::exception_ptr&) { logs_due_ = now() + kSecondsBetweenLogs; });
}

bool RankGroup::hand_in() {
  if (files_ != Files::kInUse) return files_ == Files::kHandedIn;
  files_ = Files::kOnTheirWay;
  ranks_.flush_logs();
  in_background([this, may_resume = may_resume_] { transport_->hand_in(may_resume); },
                [this](const std::exception_ptr& error) {
                  files_ = Files::kHandedIn;
                  if (error) hand_in_fault_ = ending_for(error, *transport_);
                });
  return false;
}

}  // namespace rung
