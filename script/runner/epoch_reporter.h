#pragma once

#include "script/output_metrics.h"
#include "script/runner/trial_link.h"
#include "storage/checkpoints/retention.h"

namespace rung {

// The epochs of one run of a script, counted from 1, on their way to the worker with their weights.
class EpochReporter {
 public:
  struct Options {
    Criteria criteria;
    Path drafts;               // A folder on the sweep's disk, for checkpoints on their way.
    int first_epoch = 0;       // The trial's epoch before the script's first.
    bool can_pause = false;    // Then it needs every checkpoint.
    bool has_summary = false;  // The script may end by naming its result.
  };

  // `link` must outlive it.
  EpochReporter(TrialLink& link, Options options);

  // The metrics that the sweep ranks by, its own first.
  const std::vector<std::string>& wanted_metrics() const { return wanted_; }
  const Ranker& ranker() const { return ranker_; }
  bool resumes() const { return options_.first_epoch > 0; }

  int count() const { return static_cast<int>(epochs_.size()); }
  const Shown& operator[](int epoch) const { return epochs_[epoch - 1]; }
  void add(const Shown& shown) { epochs_.push_back(shown); }
  // `why` the one that it replaces is no epoch, unless it is the same with more metrics.
  void replace_latest(const Shown& shown, std::string_view why = {});
  // Makes that result the last epoch, with the best epoch's weights if it is that one's value.
  void add_summary(double value);
  // A value that was shown is no epoch. Only `rung check --run` hears of it.
  void pass_over(const Shown& shown, std::string_view why);
  // Forgets the epochs so far, unless one has been reported.
  void start_over(std::string_view why);
  // The best so far by the sweep's metric; 0 if none is valid.
  int best() const;

  // Whether an epoch could still be given weights.
  bool can_keep(int epoch) const;
  // Whether it could, and the sweep would keep them.
  bool wants(int epoch) const;
  // Whether the latest epoch's would be of no use if another epoch followed.
  bool wants_only_the_last() const;
  bool has_weights(int epoch) const;
  // Whether there is such an epoch, and its weights are wanted but not held.
  bool lacks_weights(int epoch) const { return epoch > 0 && wants(epoch) && !has_weights(epoch); }
  // The folder in which to put an epoch's files.
  Path draft_for(int epoch) const { return options_.drafts / std::to_string(epoch); }
  // Makes that folder the epoch's checkpoint.
  void keep(int epoch);
  // All the weights that were kept may be of other epochs.
  void disown();

  // How many the worker has been told of, by this attempt or an earlier one.
  int reported() const { return link_.epoch() - options_.first_epoch; }
  // `is_ahead` if the script has already trained past them, so that stopping it would save nothing.
  void report_up_to(int epoch, bool is_ahead = false);
  // Whether the latest epoch is the last that the trial may train.
  bool is_at_its_end() const {
    return options_.first_epoch + count() == link_.trial().at("max_epochs");
  }
  // The trial is paused or stopped. One that has just reached max_epochs may yet save, and end.
  bool must_end_script() const;

  // Shows the user a warning.
  void warn(const std::string& text) { link_.warn(text); }
  // Under `rung check --run`, tells the worker what became of each value.
  void tell_what_was_seen();

 private:
  bool may_be_the_summary(int epoch) const;
  void link_draft(int from, int to) const;

  TrialLink& link_;
  Options options_;
  std::vector<std::string> wanted_;
  Ranker ranker_;
  int reported_before_;  // By earlier attempts.
  bool is_audited_;
  std::vector<Shown> epochs_;
  std::vector<CheckpointRecord> kept_;  // As retention will leave them.
  int last_kept_ = 0;
  int best_kept_ = 0;      // With `has_summary`, the epoch whose files are also in draft_for(0).
  std::set<int> waiting_;  // Those that are kept but not reported.
  std::map<int, std::vector<std::string>> files_;
  std::multimap<int, std::pair<std::string, std::string>> passed_over_;  // By the epoch before.
};

}  // namespace rung
