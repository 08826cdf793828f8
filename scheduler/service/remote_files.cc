#include "scheduler/service/remote_files.h"

#include <algorithm>

namespace rung {

void RemoteFiles::admit(WorkerId worker) {
  invited_.insert(worker);
  server_->grants().admit(worker);
}

void RemoteFiles::on_loss(WorkerId worker) {
  if (invited_.erase(worker) > 0) server_->grants().withdraw({worker});
}

void RemoteFiles::on_start(GroupId group, const Allocation& allocation, const Launch& launch) {
  if (invited_.empty()) return;
  Grant grant{.attempt = launch.attempt,
              .config = config_file_text(launch.config),
              .parent = launch.origin.parent};
  if (launch.resume) grant.resume = launch.resume->id;
  for (const Allocation::Part& part : allocation.parts) {
    grant.first_rank += std::exchange(grant.ranks, static_cast<int>(part.seats.size()));
    if (!is_invited(part.worker)) continue;
    server_->grants().grant({part.worker, group}, grant);
    attempts_[group].trial = launch.attempt.trial;
    attempts_[group].workers.push_back(part.worker);
  }
}

bool RemoteFiles::confirms(WorkerId worker, GroupId group, const Report& report) {
  return !is_invited(worker) ||
         server_->grants().vouch_for({worker, group}, report.id, report.files);
}

void RemoteFiles::on_verdict(WorkerId worker, const Report& report, const Verdict& verdict) {
  if (!is_invited(worker) || verdict.action == Verdict::Action::kStop) {
    copies_.erase(report.id.attempt.trial);
  } else if (!report.files.empty()) {
    copies_[report.id.attempt.trial] = worker;
  }
}

void RemoteFiles::on_end(GroupId group) {
  const auto entry = attempts_.extract(group);
  if (entry.empty()) return;
  for (const WorkerId worker : entry.mapped().workers)
    server_->grants().end_attempt({worker, group});
}

void RemoteFiles::on_closed(GroupId group, WorkerId worker) {
  if (is_invited(worker)) server_->grants().withdraw({worker, group});
}

bool RemoteFiles::is_sending(TrialId trial) const {
  return std::ranges::any_of(attempts_,
                             [trial](const auto& each) { return each.second.trial == trial; });
}

std::optional<WorkerId> RemoteFiles::worker_with_copy_of(TrialId trial) const {
  const auto found = copies_.find(trial);
  return found == copies_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace rung
