#include "scheduler/launch/job_pool.h"

#include <algorithm>

#include "base/errors.h"
#include "base/lists.h"

namespace rung {

JobPool::Orders JobPool::plan(const Demand& demand, double now) {
  note_joins_and_departures(demand, now);
  const std::int64_t wanted = (demand.seats + options_.seats_per_job - 1) / options_.seats_per_job;
  withdraw_surplus(wanted, now);

  Orders orders;
  std::int64_t coming = 0;
  for (const auto& [id, job] : jobs_) {
    if (!job.joined) ++coming;
    if (job.joined && now - job.needed >= options_.idle_timeout) orders.release.push_back(id);
  }
  if (is_hopeless() && wanted > 0) throw Error(last_setback_);
  if (now >= held_until_) {
    const std::int64_t room = options_.most_jobs - std::ssize(jobs_);
    orders.submit = static_cast<int>(std::max<std::int64_t>(0, std::min(wanted - coming, room)));
  }
  return orders;
}

void JobPool::note_joins_and_departures(const Demand& demand, double now) {
  for (auto& [id, job] : jobs_) {
    const Demand::Worker* worker = demand.worker_of(id);
    if (worker == nullptr) continue;
    if (!job.joined) setbacks_ = 0;
    // While trials wait, an idle worker is waiting for others to share a trial with.
    if (!job.joined || worker->busy || demand.seats > 0) job.needed = now;
    job.joined = true;
  }
  std::erase_if(jobs_, [&](const auto& entry) {
    if (!entry.second.joined || demand.worker_of(entry.first) != nullptr) return false;
    unwanted_.push_back(entry.first);  // Most have ended by themselves, but one may be hung.
    return true;
  });
}

// Demand comes and goes with promotions, so a place in the queue is not given up at once.
void JobPool::withdraw_surplus(std::int64_t jobs_wanted, double now) {
  for (const JobRecord& record : jobs()) {
    Job& job = jobs_.at(record.id);
    if (job.joined) continue;
    if (jobs_wanted-- > 0) {
      job.needed = now;
    } else if (now - job.needed >= options_.idle_timeout) {
      unwanted_.push_back(record.id);
      jobs_.erase(record.id);
    }
  }
}

void JobPool::on_submitted(const std::string& job, double now) {
  ever_accepted_ = true;
  jobs_[job] = {.queued = {.record = {job, "PENDING", ""}}, .listed = now, .needed = now};
}

void JobPool::on_rejected(const std::string& description, double now) {
  last_setback_ = description;
  held_until_ = now + kSecondsToHoldOff;
  // With jobs in the queue, the cause is most likely a limit on their number.
  if (jobs_.empty()) setbacks_ += ever_accepted_ ? 1 : kMostSetbacks;
}

void JobPool::on_failed_start(const std::string& description, double now) {
  last_setback_ = description;
  if (++setbacks_ >= kMostSetbacks) held_until_ = now + kSecondsToHoldOff;
}

std::vector<JobPool::Ending> JobPool::on_queue(const std::vector<QueuedJob>& queue, double now) {
  using Phase = QueuedJob::Phase;
  for (const QueuedJob& queued : queue) {
    const auto held = jobs_.find(queued.record.id);
    const bool live = queued.phase == Phase::kWaiting || queued.phase == Phase::kRunning;
    if (queued.phase == Phase::kSuspended || queued.lingers || (live && held == jobs_.end())) {
      unwanted_.push_back(queued.record.id);
    }
    if (held == jobs_.end()) continue;
    held->second.queued = queued;
    held->second.listed = now;
  }
  std::vector<Ending> endings;
  for (auto& [id, job] : jobs_) {
    if (now - job.listed >= kSecondsUntilMissed) job.queued = {{id, "GONE", ""}, Phase::kDied};
    if (job.queued.phase < Phase::kSuspended) continue;
    const Cause cause = job.queued.phase == Phase::kDied ? Cause::kWorkerLost : Cause::kPreempted;
    endings.push_back({job.queued.record, cause, job.joined});
  }
  for (const Ending& ending : endings) jobs_.erase(ending.job.id);
  return endings;
}

bool JobPool::is_hopeless() const {
  // One bad node must not end a sweep that has good ones.
  return setbacks_ >= kMostSetbacks && std::ranges::none_of(jobs_, [](const auto& entry) {
           return entry.second.joined || entry.second.queued.phase == QueuedJob::Phase::kRunning;
         });
}

std::vector<JobRecord> JobPool::jobs() const {
  std::vector<JobRecord> records =
      transformed(jobs_, [](const auto& entry) { return entry.second.queued.record; });
  // Ids are numbers, so this puts the oldest first.
  std::ranges::stable_sort(records, {}, [](const JobRecord& job) { return job.id.size(); });
  return records;
}

}  // namespace rung
