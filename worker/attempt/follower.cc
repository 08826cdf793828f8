#include "worker/attempt/follower.h"

#include "worker/ranks/trainer_message.h"

namespace rung {
namespace {

// Null if it is no message; the leader will say what is wrong with it.
Json message_in(const v1::FromRank& event) {
  try {
    return event.has_line() ? parse_trainer_message(event.line()) : Json();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void Follower::on_leader(const v1::ToRanks& relay) {
  if (relay.has_start()) start_ = relay.start();
  try {
    Json message = Json::parse(relay.line());
    relay.has_start() ? begin_trial(std::move(message)) : tell_ranks(std::move(message));
  } catch (const std::exception&) {
    fail(ending_for(std::current_exception(), transport_));
  }
}

void Follower::begin_trial(Json message) {
  const SweepFolder& folder = transport_.store().folder();
  const bool sees_what_leader_does =
      !transport_.streams() && message["sweep_dir"] == folder.root().string();
  if (sees_what_leader_does) return ranks_.send(std::move(message));

  written_.clear();
  message["sweep_dir"] = folder.root().string();
  if (!message["init_weights"].is_null()) message["init_weights"] = folder.init_weights().string();
  if (!message["resume_dir"].is_null()) {
    message["resume_dir"] = folder.checkpoint(checkpoint_to_resume(start_)).string();
  }
  host_.in_background(
      [&transport = transport_, start = start_] {
        transport.fetch(start);
        Disk().make_folder(transport.store().folder().logs(start.trial()));
      },
      [this, message](const std::exception_ptr& error) {
        try {
          if (error) std::rethrow_exception(error);
          tell_ranks(message);
        } catch (const std::exception&) {
          fail(ending_for(std::current_exception(), transport_));
        }
      });
}

void Follower::tell_ranks(Json message) {
  if (message.contains("checkpoint_dir")) {
    const CheckpointStore& store = transport_.store();
    const Path leaders = message["checkpoint_dir"].get<std::string>();
    const CheckpointId id = store.folder().identify(start_.trial(), leaders).value();
    message["checkpoint_dir"] = store.stage(id).string();
  }
  ranks_.send(std::move(message));
}

void Follower::on_rank_event(const v1::FromRank& event) {
  if (!transport_.streams()) return enqueue({{event}});
  Json message = message_in(event);
  const bool names_epoch = message.contains("epoch") && message["epoch"].is_number_integer();
  const Json type = message.is_null() ? Json() : message.value("type", Json());
  if (names_epoch && type == "report") return on_report(event, std::move(message));
  if (names_epoch && type == "written") return on_written(event, message["epoch"]);
  if (type != "done" && type != "failed" && !event.has_exit()) return enqueue({{event}});
  ranks_.flush_logs();
  enqueue({{event}, [&transport = transport_] { transport.send_logs(); }});
}

void Follower::on_report(v1::FromRank event, Json message) {
  const bool is_writing = std::exchange(message["writing"], true) == true;
  event.set_line(to_text(message));
  enqueue({{event}});
  if (!is_writing) on_written(event, message["epoch"]);
}

void Follower::on_written(const v1::FromRank& event, int epoch) {
  std::vector<v1::FromRank>& events = written_[epoch];
  events.emplace_back(event).set_line(to_text({{"type", "written"}, {"epoch", epoch}}));
  if (events.size() < ranks_.count()) return;
  const CheckpointId id{{start_.trial(), start_.attempt()}, epoch};
  enqueue({std::move(written_.extract(epoch).mapped()),
           [&transport = transport_, id] { transport.contribute(id); }});
}

void Follower::enqueue(Step step) {
  steps_.push_back(std::move(step));
  move_on();
}

void Follower::move_on() {
  for (; !is_working_ && !steps_.empty() && !steps_.front().work; steps_.pop_front()) {
    for (const v1::FromRank& event : steps_.front().events)
      *link_.add().mutable_from_rank() = event;
  }
  if (is_working_ || steps_.empty()) return;
  is_working_ = true;
  host_.in_background(std::exchange(steps_.front().work, {}),
                      [this](const std::exception_ptr& error) {
                        is_working_ = false;
                        if (error) {
                          steps_.pop_front();
                          fail(ending_for(error, transport_));
                        }
                        move_on();
                      });
}

void Follower::fail(const v1::AttemptEnded& fault) {
  v1::FromRank& event = *link_.add().mutable_from_rank();
  event.set_group(group_);
  *event.mutable_fault() = fault;
}

}  // namespace rung
