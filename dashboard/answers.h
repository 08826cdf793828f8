#pragma once

#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/catalog.h"

namespace rung {

// What the page asks about one sweep; page/sweep.js reads it. No answer holds an absolute path of
// its own making, or anything from a file that lies outside the sweep folder.
class SweepAnswers {
 public:
  explicit SweepAnswers(const Path& folder);

  // Progress, settings and parameters. Cheap.
  Json status() const;
  // The status, with each improvement of the best value, for comparing sweeps.
  Json summary() const;
  // JSON text of every trial, report and attempt, as arrays of rows.
  std::string history() const;
  // A trial's checkpoints, and the ends of its latest logs.
  Json trial(TrialId id) const;
  // A checkpoint's weights, open and verified. Throws InputError if they are gone or damaged.
  Descriptor weights(TrialId id, std::int64_t epoch) const;

  // JSON text of the status, history and trials, with logs for the best and the first failures.
  std::string all() const;

 private:
  Json checkpoints(TrialId id) const;
  Json logs(TrialId id, std::size_t bytes_each) const;
  // Not open unless `path`, with its links followed, is a regular file in the sweep folder.
  Descriptor open_inside(const Path& path) const;

  SweepFolder folder_;
  Catalog catalog_;
  SweepSpec spec_;
};

}  // namespace rung
