#include "scheduler/launch/slurm_launcher.h"

#include <algorithm>

#include "base/errors.h"
#include "base/process.h"
#include "base/text.h"

namespace rung {
namespace {

// Slurm's manuals ask for few calls. Workers announce their own coming and going, so the queue
// matters only for the reasons of waiting jobs, and for those that die.
constexpr double kShortestPoll = 0.5;
constexpr double kLongestPoll = 10;
constexpr std::size_t kOutputShown = 2000;

std::string describe_failed_start(const JobRecord& job, const Path& output) {
  std::string text =
      fmt::format("Slurm job {} ended ({}) before its worker joined", job.id, job.state);
  try {
    const MappedFile file(output);
    std::string_view tail = file.bytes().substr(0, file.bytes().find_last_not_of('\n') + 1);
    tail.remove_prefix(tail.size() - std::min(tail.size(), kOutputShown));
    return fmt::format("{}. Its output, in {}:\n{}", text, output.string(), tail);
  } catch (const Error&) {
    if (job.state != "FAILED") return text;
    return fmt::format("{}, and wrote no {}. Do the nodes see the sweep folder?", text,
                       output.string());
  }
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

void cancel_slurm_jobs(const LaunchSite& site) {
  const std::optional<SlurmQueue> queue = SlurmQueue::find(site.folder);
  if (!queue) return;
  try {
    queue->close();
  } catch (const Error& error) {
    site.notify(fmt::format("{}\nAny Slurm job of this sweep can be ended with: scancel --name={}",
                            error.what(), queue->name()));
  }
}

SlurmLauncher::SlurmLauncher(LaunchSite site, SlurmOptions options)
    : site_(std::move(site)),
      options_(std::move(options)),
      inherited_jobs_(SlurmQueue::find(site_.folder).has_value()),
      queue_(SlurmQueue::claim(site_.folder)),
      pool_(options_.pool),
      mailbox_(site_.loop) {
  if (!inherited_jobs_) return;
  ask_slurm(
      [this] {
        queue_.cancel_all();
        return [] {};
      },
      std::bind_front(&SlurmLauncher::complain, this));
}

SlurmLauncher::~SlurmLauncher() {
  slurm_thread_.reset();
  cancel_slurm_jobs(site_);
}

void SlurmLauncher::supply(const Demand& demand) {
  const double now = monotonic_seconds();
  const JobPool::Orders orders = pool_.plan(demand, now);
  for (const std::string& job : orders.release) site_.release(job);
  if (asking_) return;
  if (std::vector<std::string> unwanted = pool_.take_cancellations(); !unwanted.empty()) {
    cancel(std::move(unwanted));
  } else if (orders.submit > 0) {
    submit(orders.submit);
  } else if (now >= next_poll_) {
    poll();
  }
}

void SlurmLauncher::ask_slurm(std::function<EventLoop::Task()> command,
                              std::function<void(const std::string&)> on_error) {
  asking_ = true;
  slurm_thread_->post([this, command = std::move(command), on_error = std::move(on_error)] {
    EventLoop::Task then;
    try {
      then = command();
    } catch (const std::exception& error) {
      then = std::bind_front(on_error, std::string(error.what()));
    }
    mailbox_.post([this, then] {
      asking_ = false;
      then();
    });
  });
}

void SlurmLauncher::submit(int jobs) {
  ask_slurm(
      [this, jobs] {
        const std::string job = queue_.submit(
            options_.arguments, worker_script(sibling_program("rung"), site_.outer_address,
                                              site_.folder.root(), options_.cpus));
        return [this, job, jobs] {
          pool_.on_submitted(job, monotonic_seconds());
          poll_soon();
          if (jobs > 1) submit(jobs - 1);
        };
      },
      [this](const std::string& error) {
        const std::string text = "Slurm did not take a job: " + error;
        pool_.on_rejected(text, monotonic_seconds());
        if (!pool_.is_hopeless()) complain(text);
      });
}

void SlurmLauncher::cancel(std::vector<std::string> jobs) {
  ask_slurm(
      [this, jobs = std::move(jobs)] {
        queue_.cancel(jobs);
        return [] {};
      },
      [](const std::string&) {});  // Most had ended already. The next poll shows any that have not.
}

void SlurmLauncher::poll() {
  poll_interval_ = std::clamp(poll_interval_ * 2, kShortestPoll, kLongestPoll);
  next_poll_ = monotonic_seconds() + poll_interval_;
  ask_slurm([this] { return std::bind_front(&SlurmLauncher::on_queue, this, queue_.list()); },
            std::bind_front(&SlurmLauncher::complain, this));
}

void SlurmLauncher::poll_soon() {
  poll_interval_ = 0;
  next_poll_ = std::min(next_poll_, monotonic_seconds() + kShortestPoll);
}

void SlurmLauncher::on_queue(const std::vector<QueuedJob>& queue) {
  const double now = monotonic_seconds();
  std::string failed_start;
  for (const auto& [job, cause, joined] : pool_.on_queue(queue, now)) {
    site_.on_end(job.id, cause, fmt::format("Slurm job {} ended ({})", job.id, job.state));
    if (!joined) failed_start = describe_failed_start(job, queue_.output_of(job.id));
  }
  if (failed_start.empty()) return;
  // However many there were: jobs that end together mostly have one cause, such as a scancel.
  pool_.on_failed_start(failed_start, now);
  if (!pool_.is_hopeless()) complain(failed_start);
}

void SlurmLauncher::complain(const std::string& text) {
  if (text != std::exchange(last_complaint_, text)) site_.notify(text);
}

}  // namespace rung
