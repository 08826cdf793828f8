#include "proto/trial/trial_client.h"

#include <fcntl.h>

#include <cstdlib>

namespace rung {

std::optional<WorkerChannel> WorkerChannel::inherited() {
  const char* variable = std::getenv("RUNG_TRIAL_FD");
  if (variable == nullptr) return std::nullopt;
  const int fd = std::stoi(variable);
  // A child that held the socket open would hide this process's death.
  if (::fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
    throw Error(
        "RUNG_TRIAL_FD is {}, which is not open; whatever starts this program must pass that "
        "descriptor on",
        fd);
  }
  return WorkerChannel(fd);
}

void WorkerChannel::send(const Json& message) {
  const std::scoped_lock lock(*sending_);
  if (!socket_.send(message)) throw WorkerGone();
}

Json WorkerChannel::receive() {
  std::optional<Json> message = socket_.receive();
  if (!message) throw WorkerGone();
  return std::move(*message);
}

TrialClient::TrialClient(Channel& channel, Json trial)
    : channel_(channel),
      trial_(std::move(trial)),
      epoch_(trial_.at("epoch")),
      checkpoint_dir_(path_in(trial_, "checkpoint_dir")) {}

Json TrialClient::ask(const Json& message, std::string_view answer_type) {
  channel_.send(message);
  Json answer = channel_.receive();
  if (answer.value("type", "") != answer_type) {
    throw Error("expected '{}' from the worker, but got {}", answer_type, to_text(answer));
  }
  return answer;
}

TrialClient::Action TrialClient::report(const std::map<std::string, double>& metrics, Json fields) {
  fields.update({{"type", "report"}, {"epoch", ++epoch_}, {"metrics", Json::object()}});
  for (const auto& [name, value] : metrics) fields["metrics"][name] = number_to_json(value);
  const Json decision = ask(fields, "decision");
  checkpoint_dir_ = path_in(decision, "checkpoint_dir");
  if (decision.at("action") == "continue") return Action::kContinue;
  return decision.at("action") == "pause" ? Action::kPause : Action::kStop;
}

std::optional<Path> path_in(const Json& message, const char* field) {
  const auto found = message.find(field);
  if (found == message.end() || found->is_null()) return std::nullopt;
  return Path(found->get<std::string>());
}

Json failure_message(const std::exception& error) {
  Json message = {{"type", "failed"}, {"error", error.what()}};
  if (dynamic_cast<const StorageError*>(&error) != nullptr) message["storage"] = true;
  return message;
}

void serve_trials(Channel& channel, const std::function<Json(Json trial)>& run) {
  try {
    channel.send({{"type", "hello"}, {"protocol", kTrialProtocolVersion}});
    while (true) {
      // After one rank's failure, the answer to another's question may still come.
      if (Json message = channel.receive(); message.at("type") == "trial")
        channel.send(run(std::move(message)));
    }
  } catch (const WorkerGone&) {
    return;  // That is how a rank is told to exit.
  }
}

}  // namespace rung
