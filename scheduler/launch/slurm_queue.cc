#include "scheduler/launch/slurm_queue.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <sstream>
#include <thread>

#include "base/errors.h"
#include "base/machine.h"
#include "base/process.h"
#include "base/text.h"
#include "scheduler/launch/job_claim.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr std::size_t kOutputShown = 2000;

// Slurm expands patterns in the whole path, even in the working directory that a relative one gets.
std::string output_pattern(const Path& folder) {
  std::string pattern;
  for (const char c : folder.string()) {
    if (c == '\\') {
      throw Error("Slurm cannot write to {}, since it has a backslash; move the sweep folder.",
                  folder.string());
    }
    pattern.append(c == '%' ? 2 : 1, c);
  }
  return pattern + "/%j.out";
}

// sbatch reads both variables, but squeue and scancel only the second, and would look elsewhere.
std::string chosen_cluster() {
  for (const char* name : {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"}) {
    std::string cluster = environment_variable(name);
    if (cluster == "all" || cluster.find(',') != std::string_view::npos) {
      throw Error("{} is {}, but rung follows jobs on one cluster; name one.", name, cluster);
    }
    if (!cluster.empty()) return cluster;
  }
  return "";
}

// Runs a Slurm command without the variables that would change what it does here: a user's own
// SQUEUE_PARTITION would hide jobs, SBATCH_EXPORT=NONE would hide the user's Python from trials,
// and the GPUs of this host are not those of a job.
std::string run_slurm(const std::vector<std::string>& command, const std::string& input = "") {
  if (!find_program(command[0], ".")) {
    throw Error("cannot find {}; run the sweep on a host that can submit Slurm jobs.", command[0]);
  }
  std::vector<std::string> words = {"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    for (const char* prefix : {"SQUEUE_", "SCANCEL_", "SBATCH_WAIT=", "SBATCH_EXPORT=",
                               "SBATCH_ARRAY_INX=", "CUDA_VISIBLE_DEVICES="}) {
      if (!variable.starts_with(prefix)) continue;
      words.insert(words.end(), {"-u", std::string(variable.substr(0, variable.find('=')))});
    }
  }
  if (const std::string cluster = chosen_cluster(); !cluster.empty()) {
    words.push_back("SLURM_CLUSTERS=" + cluster);
  }
  words.insert(words.end(), command.begin(), command.end());
  // In a session of its own, since Ctrl-C must not cut short the cancelling that it asks for.
  ProcessResult result = run_process({.command = words, .own_session = true}, input);
  if (result.status.ok()) return std::move(result.output);
  const std::string complaint = without_trailing(result.errors, "\n");
  throw Error(complaint.empty() ? command[0] + ' ' + result.status.describe() : complaint);
}

QueuedJob::Phase phase_of(std::string_view state) {
  using Phase = QueuedJob::Phase;
  static const std::map<std::string_view, Phase> phases = {
      {"RUNNING", Phase::kRunning},     {"RESIZING", Phase::kRunning},
      {"SIGNALING", Phase::kRunning},   {"COMPLETING", Phase::kEnding},
      {"STAGE_OUT", Phase::kEnding},    {"SUSPENDED", Phase::kSuspended},
      {"STOPPED", Phase::kSuspended},   {"SPECIAL_EXIT", Phase::kSuspended},
      {"CANCELLED", Phase::kTakenAway}, {"PREEMPTED", Phase::kTakenAway},
      {"TIMEOUT", Phase::kTakenAway},   {"DEADLINE", Phase::kTakenAway},
      {"REVOKED", Phase::kTakenAway},   {"COMPLETED", Phase::kDied},
      {"FAILED", Phase::kDied},         {"BOOT_FAIL", Phase::kDied},
      {"NODE_FAIL", Phase::kDied},      {"OUT_OF_MEMORY", Phase::kDied}};
  const auto found = phases.find(state);
  return found == phases.end() ? Phase::kWaiting : found->second;
}

}  // namespace

std::string worker_script(const Path& program, const Endpoint& address, const Path& folder,
                          int cpus) {
  // With exec, Slurm's SIGTERM reaches the worker, which then leaves at no cost to its trials.
  return fmt::format(
      "#!/bin/sh\nexec {} worker --connect {} --dir {} --cpus {} --job \"$SLURM_JOB_ID\"\n",
      shell_quoted(program.string()), shell_quoted(address.text()), shell_quoted(folder.string()),
      cpus);
}

std::vector<QueuedJob> parse_squeue(const std::string& output) {
  std::vector<QueuedJob> jobs;
  for (const std::string& line : split_at(output, '\n')) {
    std::istringstream fields(line);
    JobRecord job;
    std::getline(std::getline(std::getline(fields, job.id, '|'), job.state, '|'), job.reason);
    if (job.reason == "None") job.reason.clear();
    if (is_digits(job.id)) jobs.push_back({job, phase_of(job.state)});
  }
  return jobs;
}

std::optional<SlurmQueue> SlurmQueue::find(const SweepFolder& folder) {
  const std::optional<std::string> name = JobClaim(folder, "slurm").inherited_name();
  if (!name) return std::nullopt;
  SlurmQueue queue(folder, *name);
  queue.inherited_ = true;
  return queue;
}

SlurmQueue SlurmQueue::claim(const SweepFolder& folder, Submission submission) {
  chosen_cluster();  // Before there is a claim that could not be given up.
  SlurmQueue queue = find(folder).value_or(SlurmQueue(folder, JobClaim::new_name()));
  JobClaim(folder, "slurm").store(queue.name_);
  Disk().make_folder(queue.outputs());
  queue.submission_ = std::move(submission);
  return queue;
}

std::string SlurmQueue::submit() {
  const auto& [arguments, script] = submission_;
  std::vector<std::string> command = {"sbatch"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(),
                 {"--parsable", "--no-requeue", "--nodes=1", "--ntasks=1", "--job-name=" + name_,
                  "--chdir=" + outputs().string(), "--output=" + output_pattern(outputs())});
  const std::string output = run_slurm(command, script);
  // "id" or "id;cluster", after any message of the site's.
  for (const std::string& line : split_at(output, '\n')) {
    if (std::string id = line.substr(0, line.find(';')); is_digits(id)) return id;
  }
  throw Error("sbatch gave no job id; it printed '{}'.", output);
}

std::string SlurmQueue::run_on_ours(const std::string& program,
                                    const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = {program, "--name=" + name_,
                                      fmt::format("--user={}", ::getuid())};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run_slurm(command);
}

std::vector<QueuedJob> SlurmQueue::list() {
  return parse_squeue(
      run_on_ours("squeue", {"--all", "--states=all", "--noheader", "--format=%i|%T|%r"}));
}

void SlurmQueue::cancel(const std::vector<std::string>& jobs) {
  if (jobs.empty()) return;
  std::vector<std::string> arguments = {"--quiet"};
  arguments.insert(arguments.end(), jobs.begin(), jobs.end());
  run_on_ours("scancel", arguments);
}

void SlurmQueue::cancel_inherited() {
  if (inherited_) run_on_ours("scancel", {"--quiet"});
}

void SlurmQueue::close() try {
  using namespace std::chrono_literals;
  run_on_ours("scancel", {"--quiet"});
  const auto is_over = [](const QueuedJob& job) {
    return job.phase >= QueuedJob::Phase::kTakenAway;
  };
  for (auto pause = 100ms; pause < 5s && !std::ranges::all_of(list(), is_over); pause *= 2) {
    std::this_thread::sleep_for(pause);
  }
  JobClaim(folder_, "slurm").remove();
} catch (const Error& error) {
  throw Error("{}\nAny Slurm job of this sweep can be ended with: scancel --name={}", error.what(),
              name_);
}

std::string SlurmQueue::explain_failed_start(const JobRecord& job) const {
  const Path output = outputs() / (job.id + ".out");
  try {
    const MappedFile file(output);
    std::string_view tail = file.bytes().substr(0, file.bytes().find_last_not_of('\n') + 1);
    tail.remove_prefix(tail.size() - std::min(tail.size(), kOutputShown));
    return fmt::format(". Its output, in {}:\n{}", output.string(), tail);
  } catch (const Error&) {
    if (job.state != "FAILED") return "";
    return fmt::format(", and wrote no {}. Do the nodes see the sweep folder?", output.string());
  }
}

}  // namespace rung
