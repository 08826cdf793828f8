#include "scheduler/launch/queue_launcher.h"

#include <algorithm>

#include "base/errors.h"

namespace rung {
namespace {

constexpr double kShortestPoll = 0.5;
constexpr const char* kRefusedJob = "next";

}  // namespace

QueueLauncher::QueueLauncher(LaunchSite site, std::unique_ptr<JobQueue> queue, Options options)
    : site_(std::move(site)),
      queue_(std::move(queue)),
      options_(options),
      pool_(options.pool),
      mailbox_(site_.loop) {
  ask_queue(
      [this] {
        queue_->cancel_inherited();
        return [] {};
      },
      std::bind_front(&QueueLauncher::complain, this));
}

QueueLauncher::~QueueLauncher() {
  queue_thread_.reset();
  try {
    queue_->close();
  } catch (const Error& error) {
    site_.notify(error.what());
  }
}

void QueueLauncher::supply(const Demand& demand) {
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

void QueueLauncher::ask_queue(std::function<EventLoop::Task()> command,
                              std::function<void(const std::string&)> on_error) {
  asking_ = true;
  queue_thread_->post([this, command = std::move(command), on_error = std::move(on_error)] {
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

void QueueLauncher::submit(int jobs) {
  ask_queue(
      [this, jobs] {
        const std::string job = queue_->submit();
        return [this, job, jobs] {
          pool_.on_submitted(job, monotonic_seconds());
          std::erase_if(setbacks_, [](const JobRecord& each) { return each.id == kRefusedJob; });
          poll_soon();
          if (jobs > 1) submit(jobs - 1);
        };
      },
      [this](const std::string& error) {
        const std::string text = fmt::format("{} did not take a job: {}", queue_->system(), error);
        list_setback({kRefusedJob, "Refused", error});
        pool_.on_rejected(text, monotonic_seconds());
        if (!pool_.is_hopeless()) complain(text);
      });
}

void QueueLauncher::cancel(std::vector<std::string> jobs) {
  ask_queue(
      [this, jobs = std::move(jobs)] {
        queue_->cancel(jobs);
        return [] {};
      },
      [](const std::string&) {});  // Most had ended already. The next poll shows any that have not.
}

void QueueLauncher::poll() {
  poll_interval_ = std::max(std::min(poll_interval_ * 2, options_.longest_poll), kShortestPoll);
  next_poll_ = monotonic_seconds() + poll_interval_;
  ask_queue([this] { return std::bind_front(&QueueLauncher::on_queue, this, queue_->list()); },
            std::bind_front(&QueueLauncher::complain, this));
}

void QueueLauncher::poll_soon() {
  poll_interval_ = 0;
  next_poll_ = std::min(next_poll_, monotonic_seconds() + kShortestPoll);
}

void QueueLauncher::on_queue(const std::vector<QueuedJob>& queue) {
  const double now = monotonic_seconds();
  std::string failed_start;
  for (const auto& [job, cause, joined] : pool_.on_queue(queue, now)) {
    const std::string ending =
        fmt::format("{} job {} ended ({})", queue_->system(), job.id, job.state);
    site_.on_end(job.id, cause, ending);
    if (!job.reason.empty()) list_setback(job);
    if (!joined)
      failed_start = ending + " before its worker joined" + queue_->explain_failed_start(job);
  }
  if (failed_start.empty()) return;
  // However many there were: jobs that end together mostly have one cause, such as the user.
  pool_.on_failed_start(failed_start, now);
  if (!pool_.is_hopeless()) complain(failed_start);
}

void QueueLauncher::list_setback(JobRecord job) {
  std::erase_if(setbacks_, [&](const JobRecord& each) { return each.id == job.id; });
  setbacks_.push_back(std::move(job));
  if (setbacks_.size() > options_.setbacks_listed) setbacks_.erase(setbacks_.begin());
}

std::vector<JobRecord> QueueLauncher::jobs() const {
  std::vector<JobRecord> jobs = pool_.jobs();
  jobs.insert(jobs.end(), setbacks_.begin(), setbacks_.end());
  return jobs;
}

void QueueLauncher::complain(const std::string& text) {
  if (text != std::exchange(last_complaint_, text)) site_.notify(text);
}

}  // namespace rung
