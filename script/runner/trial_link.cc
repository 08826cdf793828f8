#include "script/runner/trial_link.h"

#include "base/console.h"
#include "storage/checkpoints/disk.h"

namespace rung {

TrialLink::TrialLink(LineSocket& socket, Json trial)
    : socket_(socket),
      epoch_(trial.at("epoch")),
      checkpoint_dir_(trial.at("checkpoint_dir").get<std::string>()) {
  trial_ = std::move(trial);
}

void TrialLink::send(const Json& message) {
  if (!socket_.send(message)) throw WorkerHungUp();
}

Json TrialLink::receive() {
  std::optional<Json> message = socket_.receive();
  if (!message) throw WorkerHungUp();
  return std::move(*message);
}

void TrialLink::give_cue(Cue cue) {
  if (trial_.at("world_size") == 1 || over_) return;
  send({{"type", "share"}, {"epoch", epoch_ + 1}, {"value", cue}});
  receive();
}

void TrialLink::ask_for_cue() { send({{"type", "share"}, {"epoch", epoch_ + 1}}); }

TrialLink::Cue TrialLink::take_cue() { return receive().at("value").get<Cue>(); }

void TrialLink::report(const Metrics& metrics, const Particulars& particulars) {
  if (!particulars.weights.empty()) Disk().rename(particulars.weights, checkpoint_dir_);
  Json values = Json::object();
  for (const auto& [name, value] : metrics) values[name] = number_to_json(value);
  send({{"type", "report"},
        {"epoch", ++epoch_},
        {"metrics", values},
        {"ahead", particulars.is_ahead}});
  const Json decision = receive();
  over_ = decision.at("action") != "continue";
  checkpoint_dir_ = decision.value("checkpoint_dir", "");
}

void TrialLink::attach(int epoch, const Path& weights) {
  send({{"type", "attach"}, {"epoch", epoch}, {"folder", weights.string()}});
}

void TrialLink::disown() { send({{"type", "disown"}}); }

void TrialLink::note(const Json& notes) { send({{"type", "note"}, {"notes", notes}}); }

void TrialLink::warn(const std::string& text) {
  tell_user("rung: " + text);
  send({{"type", "warning"}, {"text", text}});
}

}  // namespace rung
