#pragma once

#include <deque>

#include "worker/attempt/supervised_attempt.h"

namespace rung {

// An attempt's world, in which background work waits until the test runs it.
struct QueuedHost : AttemptHost {
  void tell_ranks(const Json& message) override { to_ranks.push_back(message); }
  void tell_scheduler(v1::Report report) override { reports.push_back(std::move(report)); }
  void warn_user(TrialId /*trial*/, const std::string& /*text*/) override {}
  void pass_on_ask(v1::Ask /*ask*/) override {}
  void pass_on_note(AttemptId /*attempt*/, const Json& /*notes*/) override {}
  double now() const override { return time; }

  void in_background(std::function<void()> work,
                     std::function<void(std::exception_ptr)> done) override {
    jobs.emplace_back(std::move(work), std::move(done));
  }

  void run_jobs() {
    for (const auto& [work, done] : std::exchange(jobs, {})) {
      std::exception_ptr error;
      try {
        work();
      } catch (const std::exception&) {
        error = std::current_exception();
      }
      done(error);
    }
  }

  std::deque<Json> to_ranks;
  std::deque<v1::Report> reports;
  std::vector<std::pair<std::function<void()>, std::function<void(std::exception_ptr)>>> jobs;
  double time = 0;
};

inline v1::FromRank from_rank(int rank) {
  v1::FromRank event;
  event.set_rank(rank);
  return event;
}

inline Json report_message(int epoch, double loss) {
  return {{"type", "report"}, {"epoch", epoch}, {"metrics", {{"val_loss", loss}}}};
}

}  // namespace rung
