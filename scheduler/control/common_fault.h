#pragma once

#include <set>

#include "scheduler/search/space.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// Notices when every trial of a run fails in one way whatever its values, so that going on would
// only waste time. Pure.
//
// That takes several failures, none of them different, and no other trial that has finished an
// epoch or may be about to. Between them the failures must have tried every option of each choice
// and both halves of each range: a grid's first trials all share its first value.
class CommonFault {
 public:
  // `space` must outlive it. `in_order` is for a search that walks the space, and so may take
  // arbitrarily long to get away from a bad value.
  CommonFault(const Space& space, bool in_order);

  // Trials ask for values that the space does not have, so it takes more failures to be sure.
  void expect_hidden_values() { has_hidden_values_ = true; }
  void on_progress(TrialId trial);
  // `config` is null if the trainer failed before it saw one.
  void on_failure(TrialId trial, const Json& config, const std::string& error);
  // To be called when the trials that are training have changed. Returns the diagnosis once it is
  // certain.
  std::optional<std::string> diagnose(const std::set<TrialId>& training);

 private:
  bool has_tried_enough() const;

  const Space& space_;
  bool in_order_;
  std::vector<std::set<double>> tried_;  // For each parameter, the options or halves.
  bool has_hidden_values_ = false;
  bool values_mattered_ = false;
  bool ruled_out_ = false;
  std::size_t failures_ = 0;
  std::string error_;
  std::set<TrialId> progressing_;
  // The trials that were training when there were first enough failures.
  std::optional<std::set<TrialId>> awaited_;
};

}  // namespace rung
