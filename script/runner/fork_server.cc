#include "script/runner/fork_server.h"

#include <unistd.h>

#include <csignal>

#include "base/console.h"
#include "base/errors.h"
#include "base/json.h"
#include "script/python_site.h"

namespace rung {
namespace {

constexpr int kServerDescriptor = 3;

// Flags that take no value, and do not change what is run.
bool is_plain_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         word.find_first_not_of("uBOsE", 1) == std::string::npos;
}

Json server_sources() {
  return PythonFiles{
#include "fork_server_sources.inc"
  };
}

void mention_any_refusal(const Json& answer) {
  if (!answer.contains("refused")) return;
  tell_user("rung: starting a fresh Python, since " + answer.at("refused").get<std::string>());
}

}  // namespace

ForkServer::ForkServer(const std::vector<std::string>& words, const Path& workdir) {
  if (!is_python(words[0])) return;
  const auto target = std::find_if_not(words.begin() + 1, words.end(), is_plain_flag);
  const int target_words = target != words.end() && *target == "-m" ? 2 : 1;
  if (words.end() - target < target_words || (target_words == 1 && target->starts_with('-')))
    return;
  head_.assign(words.begin(), target + target_words);
  interpreter_words_ = target - words.begin();

  auto [ours, theirs] = make_socket_pair();
  socket_.emplace(std::move(ours));
  const Json sources = server_sources();
  std::vector<std::string> command = head_;
  command.insert(command.begin() + static_cast<std::ptrdiff_t>(interpreter_words_),
                 {"-c", sources.at("__main__.py").get<std::string>(), sources.dump()});
  server_.emplace(ProcessOptions{
      .command = command, .folder = workdir, .descriptors = {{kServerDescriptor, theirs.get()}}});
}

void ForkServer::give_up() {
  server_.reset();
  socket_.reset();
}

void ForkServer::warm_up() {
  if (!server_ || greeted_) return;
  const Json answer = socket_->receive().value_or(Json());
  greeted_ = answer.contains("ready");
  mention_any_refusal(answer);
  if (!greeted_) give_up();
}

std::optional<pid_t> ForkServer::fork(const ProcessOptions& script, const Descriptor& output) {
  const std::vector<std::string>& words = script.command;
  if (!server_ || std::ranges::mismatch(head_, words).in1 != head_.end()) return std::nullopt;
  warm_up();
  if (!server_) return std::nullopt;
  socket_->send(
      {{"argv",
        std::vector(words.begin() + static_cast<std::ptrdiff_t>(interpreter_words_), words.end())},
       {"folder", script.folder.string()},
       {"environment", script.environment},
       {"output", fmt::format("/proc/{}/fd/{}", ::getpid(), output.get())}});
  const Json answer = socket_->receive().value_or(Json());
  if (answer.contains("pid")) return answer.at("pid").get<pid_t>();
  mention_any_refusal(answer);
  if (answer.is_null()) give_up();
  return std::nullopt;
}

ExitStatus ForkServer::take_exit_status() {
  const std::optional<Json> status = socket_->receive();
  if (status) return {status->at("code"), status->at("signal")};
  give_up();
  return {.signal = SIGKILL};
}

}  // namespace rung
