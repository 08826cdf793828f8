// rung-script: the rank of a sweep with a `script` section. It speaks the trial protocol on behalf
// of a program that knows nothing of rung.

#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <csignal>

#include "base/console.h"
#include "script/runner/script_runner.h"
#include "script/runner/script_watch.h"

namespace rung {
namespace {

// A crash is retried and an error is not, and the worker tells them apart by how its rank ends.
[[noreturn]] void die_of(int signal) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);
}

// safetensors deletes a file that it cannot finish, after which the disk has room again.
bool is_safetensors_out_of_room(const std::string& words) {
  const auto mentions = [&](const std::string& text) {
    return words.find(text) != std::string::npos;
  };
  return mentions("SafetensorError") && (mentions(fmt::format("(os error {})", ENOSPC)) ||
                                         mentions(fmt::format("(os error {})", EDQUOT)));
}

// The most memory that any process of ours has held, of those that have ended.
std::int64_t peak_bytes_of_descendants() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return usage.ru_maxrss * 1024;
}

Json outcome_of(std::optional<ScriptRunner>& runner, const Json& sweep, TrialLink& link) {
  try {
    if (!runner) runner.emplace(sweep);
    runner->run(link);
    return {{"type", "done"}};
  } catch (const ScriptFailed& failure) {
    if (failure.status.signal != 0) die_of(failure.status.signal);
    const std::string& words = failure.last_words;
    Json outcome = {{"type", "failed"},
                    {"error", fmt::format("the script {}{}{}", failure.status.describe(),
                                          words.empty() ? "" : ": ", words)}};
    if (is_safetensors_out_of_room(words)) {
      runner.reset();  // A fork server's children count once it has ended too.
      // The file's size is unknown, but all of it was in the script's memory.
      outcome.update({{"storage", true}, {"freed", peak_bytes_of_descendants()}});
    }
    return outcome;
  } catch (const WorkerGone&) {
    throw;
  } catch (const NoMetric& error) {
    return {{"type", "failed"}, {"error", error.what()}, {"stops_sweep", "if_first"}};
  } catch (const SweepFault& error) {
    return {{"type", "failed"}, {"error", error.what()}, {"stops_sweep", "always"}};
  } catch (const std::exception& error) {
    return failure_message(error);
  }
}

void serve(WorkerChannel& worker) {
  const Json sweep = worker.receive();
  std::optional<ScriptRunner> runner;
  try {
    runner.emplace(sweep).warm_up();
  } catch (const std::exception&) {
    runner.reset();  // The first trial will meet the same, and can tell the user.
  }
  serve_trials(worker, [&](Json trial) {
    TrialLink link(worker, std::move(trial));
    return outcome_of(runner, sweep, link);
  });
}

}  // namespace
}  // namespace rung

int main() {
  std::optional<rung::WorkerChannel> worker = rung::WorkerChannel::inherited();
  if (!worker) {
    rung::tell_user("rung-script is started by rung; see `rung --help`.");
    return 2;
  }
  ::unsetenv("RUNG_TRIAL_FD");
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    rung::serve(*worker);
  } catch (const rung::WorkerGone&) {  // NOLINT(bugprone-empty-catch): it went before any trial.
  }
}
