#include "worker/ranks/local_ranks.h"

#include <algorithm>
#include <numeric>

#include "base/errors.h"
#include "base/json.h"
#include "base/machine.h"
#include "base/network.h"
#include "base/trainer_program.h"
#include "script/python_site.h"
#include "worker/ranks/trainer_message.h"

namespace rung {
namespace {

// Puts the traceback of a `failed` message in the log, unless the trainer has printed it too.
void log_traceback(const std::string& line, RankLog& log) {
  std::string traceback;
  try {
    traceback = parse_trainer_message(line).value("traceback", "");
  } catch (const std::exception&) {
    return;  // Whoever reads the message will say what is wrong with it.
  }
  const std::size_t compared = std::min<std::size_t>(traceback.size(), 1000);
  if (log.tail().find(traceback.substr(traceback.size() - compared)) == std::string::npos) {
    log.append(traceback.ends_with('\n') ? traceback : traceback + '\n');
  }
}

}  // namespace

int world_size_of(const v1::OpenGroup& layout) {
  return std::reduce(layout.ranks_by_node().begin(), layout.ranks_by_node().end());
}

LocalRanks::LocalRanks(EventLoop& loop, const v1::Welcome& sweep, const SweepFolder& folder,
                       const v1::OpenGroup& layout, Seats seats, KernelKills& kills,
                       Listener listener)
    : sweep_(sweep),
      folder_(folder),
      layout_(layout),
      first_rank_(std::reduce(layout.ranks_by_node().begin(),
                              layout.ranks_by_node().begin() + layout.node())),
      seats_(std::move(seats)),
      kills_(kills),
      listener_(std::move(listener)),
      mailbox_(loop) {
  try {
    for (int local_rank = 0; local_rank < std::ssize(seats_.ranks); ++local_rank)
      start(loop, local_rank);
  } catch (const Error& error) {
    v1::FromRank event;
    event.set_group(layout_.group());
    event.set_rank(first_rank_);
    event.set_line(to_text({{"type", "failed"}, {"error", error.what()}}));
    mailbox_.post([this, event] { listener_(event); });
  }
}

RankProcess::Options LocalRanks::options_for(int local_rank) const {
  RankProcess::Options options{.command = {sweep_.command().begin(), sweep_.command().end()},
                               .workdir = sweep_.workdir(),
                               .environment = seats_.environment,
                               .cpus = seats_.ranks[local_rank].cpus,
                               .mps_lease = seats_.mps_lease};
  if (options.command.empty()) {
    options.command = {trainer_program()};
  } else {
    options.environment.merge(provide_site(folder_));
    options.command = sweep_.script().empty()
                          ? as_when_run_began(options.command, options.workdir, folder_)
                          : std::vector{sibling_program("rung-script").string()};
  }
  auto& environment = options.environment;
  const auto set = [&](std::initializer_list<const char*> names, std::int64_t value) {
    for (const char* name : names) environment[name] = std::to_string(value);
  };
  set({"RANK", "ROLE_RANK"}, first_rank_ + local_rank);
  set({"WORLD_SIZE", "ROLE_WORLD_SIZE"}, world_size_of(layout_));
  set({"LOCAL_RANK"}, local_rank);
  set({"LOCAL_WORLD_SIZE"}, std::ssize(seats_.ranks));
  set({"GROUP_RANK", "NODE_RANK"}, layout_.node());
  set({"GROUP_WORLD_SIZE"}, layout_.ranks_by_node_size());
  set({"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}, sweep_.cpus_per_rank());
  environment["RUNG_SWEEP_DIR"] = folder_.root().string();
  environment["ROLE_NAME"] = "default";
  environment["TORCHELASTIC_RUN_ID"] = "rung";  // How libraries know not to start ranks themselves.
  environment["PYTHONUNBUFFERED"] = "1";        // A killed rank's last words matter most.
  // cuBLAS repeats itself exactly only with this.
  if (sweep_.audit() && std::getenv("CUBLAS_WORKSPACE_CONFIG") == nullptr)
    environment["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8";
  // Left alone, Gloo goes by the host's name, which often leads to loopback. NCCL is better at
  // finding a cluster's fast network than we are.
  const auto interface = interface_with(layout_.own_ip());
  const auto suggest = [&](const char* name) {
    if (interface && std::getenv(name) == nullptr) environment[name] = *interface;
  };
  suggest("GLOO_SOCKET_IFNAME");
  if (is_loopback(layout_.own_ip())) suggest("NCCL_SOCKET_IFNAME");
  return options;
}

void LocalRanks::start(EventLoop& loop, int local_rank) {
  const auto on_line = [this, local_rank](const std::string& line) {
    v1::FromRank event;
    event.set_line(line);
    tell(local_rank, std::move(event));
  };
  const auto on_exit = [this, local_rank](ExitStatus status) {
    v1::FromRank event;
    event.mutable_exit()->set_code(status.code);
    event.mutable_exit()->set_signal(status.signal);
    tell(local_rank, std::move(event));
  };
  ranks_.push_back(std::make_unique<RankProcess>(loop, options_for(local_rank), on_line, on_exit));
  if (sweep_.script().empty()) return;
  // So that it can load the script's libraries before it has a trial.
  ranks_.back()->send(
      to_text({{"type", "script"},
               {"script", Json::parse(sweep_.script())},
               {"sweep_dir", folder_.root().string()},
               {"rank", first_rank_ + local_rank},
               {"world_size", world_size_of(layout_)},
               {"deterministic", sweep_.audit() && !seats_.ranks[local_rank].gpus.empty()}}));
}

void LocalRanks::tell(int local_rank, v1::FromRank event) {
  event.set_group(layout_.group());
  event.set_rank(first_rank_ + local_rank);
  // A line that merely mentions the word costs a tail that nobody reads.
  if (event.has_exit() || event.line().find("\"failed\"") != std::string::npos) {
    RankLog& log = ranks_[local_rank]->log();
    if (event.has_line()) log_traceback(event.line(), log);
    event.set_log_tail(log.tail());
    event.set_resource_fault(kills_.explain_failure(working_since_, monotonic_seconds())
                                 ? v1::OUT_OF_HOST_MEMORY
                                 : resource_fault_in(event.line(), event.log_tail()));
  }
  listener_(event);
}

bool LocalRanks::are_running() const {
  return std::ranges::any_of(ranks_, [](const auto& rank) { return rank->is_running(); });
}

std::vector<UsageMeter::Rank> LocalRanks::to_measure() const {
  std::vector<UsageMeter::Rank> running;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    if (ranks_[i]->is_running()) running.push_back({ranks_[i]->guard(), seats_.ranks[i].gpus});
  }
  return running;
}

void LocalRanks::unpin() {
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    if (seats_.ranks[i].cpus.empty() || !ranks_[i]->is_running()) continue;
    std::ranges::for_each(family_of(ranks_[i]->guard()), share_our_cpus_with);
  }
}

void LocalRanks::open_logs(AttemptId attempt) {
  for (int i = 0; i < std::ssize(ranks_); ++i) {
    ranks_[i]->log().switch_to(folder_.log(attempt, first_rank_ + i));
  }
}

void LocalRanks::flush_logs() {
  for (const auto& rank : ranks_) rank->log();
}

std::string LocalRanks::log_tail() { return ranks_.empty() ? "" : ranks_[0]->log().tail(); }

void LocalRanks::send(Json message) {
  const bool is_trial = message["type"] == "trial";
  if (is_trial) {
    open_logs({message["trial"], message["attempt"]});
    message["world_size"] = world_size_of(layout_);
    working_since_ = monotonic_seconds();
    message["gpu_optional"] = sweep_.gpus_optional();
    message["local_world_size"] = count();
    message["node_rank"] = layout_.node();
    message["num_nodes"] = layout_.ranks_by_node_size();
    message["cpus"] = sweep_.cpus_per_rank();
  }
  for (int i = 0; i < std::ssize(ranks_); ++i) {
    if (is_trial) {
      message["rank"] = first_rank_ + i;
      message["local_rank"] = i;
      message["device"] = seats_.ranks[i].device;
    }
    ranks_[i]->send(to_text(message));
  }
}

void LocalRanks::hang_up() {
  for (const auto& rank : ranks_) rank->hang_up();
}

void LocalRanks::kill() {
  for (const auto& rank : ranks_) rank->kill();
}

}  // namespace rung
