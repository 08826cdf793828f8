#pragma once

#include "scheduler/control/checkpoint_keeper.h"
#include "scheduler/control/commands.h"
#include "scheduler/control/common_fault.h"
#include "scheduler/control/events.h"
#include "scheduler/control/improvement.h"
#include "scheduler/control/notice_queue.h"
#include "scheduler/control/slot_health.h"
#include "scheduler/control/trial_board.h"
#include "storage/catalog/contenders.h"

namespace rung {

struct ControllerOptions {
  std::vector<SweepCommand> commands = {ContinueSearch()};  // Those to begin with.
  Offload offload;  // If set, suggestions are made through it.
};

// Runs one sweep: events in, catalog rows and answers out. It has no clock, socket or file.
//
// Nothing that it returns may be acted on before the next `commit`, so a crash at any point leaves
// a catalog from which a new controller carries on. Events may come late or twice.
class Controller {
 public:
  // Picks up wherever the catalog left off. `catalog` must outlive it. Throws as
  // `apply` does.
  Controller(const SweepSpec& spec, CatalogWriter& catalog, const ControllerOptions& options,
             double now);

  // Throws InputError, having changed nothing, if it cannot be done.
  void apply(const SweepCommand& command);
  // The same. Returns what has changed, with no text if nothing has.
  ChangeRecord apply(const SteeringRequest& request, double now);
  // Those whose trials the user has stopped since the last call. Whoever runs them should end them.
  std::vector<AttemptId> take_attempts_to_end() { return std::exchange(attempts_to_end_, {}); }
  // With the user's changes.
  const SweepSpec& spec() const { return spec_; }

  // How many free slots could be given work right now, counting up to `most`.
  std::int64_t launchable(std::int64_t most = 1) const;
  // Whether `upcoming` would not have to wait for a suggestion. If it would, ask again once the
  // work that this offloads is done.
  bool prepare(const std::set<TrialId>& passed_over = {}) {
    return !searches_ || board_.prepare(passed_over);
  }
  struct Upcoming {
    TrialId trial = 0;
    TrialId source = 0;  // Whose checkpoint it would go on from: itself, or its parent.
    Json config;
  };
  // The next trial to launch, besides those that earlier calls gave and that must wait for room.
  // Needs more to be `launchable` than are passed over.
  Upcoming upcoming(const std::set<TrialId>& passed_over = {});
  // The slot is busy until the attempt's `on_end`.
  Launch launch(const Upcoming& next, const AttemptPlace& place, double now);
  Launch launch(const std::string& slot, double now) { return launch(upcoming(), {slot}, now); }

  Verdict on_report(const Report& report, double now);
  // Asking again gives the same value, in any attempt and any repeat.
  AskedValue on_ask(AttemptId attempt, const std::string& name, const Json& distribution);
  // The user is shown each text once.
  void on_warning(TrialId trial, const std::string& text);
  // Merges a mapping into the trial's notes.
  void on_note(AttemptId attempt, const Json& notes);
  void on_end(const AttemptEnd& end, double now);

  // The workers now have room for so many slots, whether or not there is work for them all.
  void on_capacity(std::int64_t slots) { catalog_.raise_slots(slots); }
  // Knows which slots should be given no work, because trials fail there that train elsewhere.
  const SlotHealth& slot_health() const { return slots_; }
  // The slot's worker has gone.
  void forget_slot(const std::string& slot) { carry_out(slots_.forget(slot)); }
  // Has the next commit list the trial's folder among those to bring in line.
  void mark_folder_stale(TrialId trial) { keeper_.mark_folder_stale(trial); }

  // Launches nothing more; whoever runs the open attempts should end them. The first halt stands.
  void halt(SweepState state, const std::string& note);
  bool is_halted() const { return progress_.state != SweepState::kRunning; }

  // True when no attempt is open and none can be launched.
  bool is_over() const { return open_.empty() && launchable() == 0; }
  // Settles the sweep's state. Attempts that are still open count as interrupted.
  void conclude(double now);

  // True while a launch is about to follow and nobody waits, so that one commit can serve for both.
  bool can_delay_commit() const { return board_.is_thinking() && !owes_answers_; }
  // Durable on return.
  Committed commit(double now);
  // Records the settled state. Call it last, once every committed change has reached the folder.
  void close();

  const SweepProgress& progress() const { return progress_; }
  // The best result so far that counts in full. With repeats, the loss is the configuration's mean.
  const std::optional<BestEpoch>& leader() const { return leader_; }
  // What trainers have found to be missing from their checkpoints, most likely first.
  const std::vector<std::string>& unsaved() const { return unsaved_; }

 private:
  struct OpenAttempt {
    Verdict verdict;  // The latest given, or the launch's grant.
    int epoch = 0;
    Holdings holdings;
    std::string slot;
    int from_epoch = 0;
    std::optional<CheckpointRecord> resume;
    Improvement improvement;
    bool is_stopped = false;  // By the user. Reports that are on their way still count.
  };

  void carry_out(ContinueSearch command);
  void carry_out(TrainFurther command);
  void halt_for(const std::optional<std::string>& fault);
  std::optional<CheckpointRecord> checkpoint_to_resume(TrialId id, const Holdings& holdings);
  Improvement improvement_of(const TrialRecord& trial) const;
  void find_leader();
  void offer_as_leader(const BestEpoch& result);
  void on_maybe_finished(const TrialRecord& trial);
  void release_parents_checkpoints();
  void keep(const CheckpointRecord& checkpoint, OpenAttempt& attempt);
  void attach(OpenAttempt& attempt, const Report& report);
  void on_failure(const OpenAttempt& attempt, const AttemptEnd& end);
  void carry_out(const SlotHealth::Ruling& ruling);

  std::int64_t epochs_left() const;
  int patience_ends(const TrialRecord& trial, const OpenAttempt& attempt) const;
  int grant(const TrialRecord& trial, const OpenAttempt& attempt) const;
  TrialRecord advance(TrialRecord trial, const OpenAttempt& attempt, const Report& report);

  SweepSpec spec_;
  CatalogWriter& catalog_;
  Ranker ranker_;
  SweepProgress earlier_;
  SweepProgress progress_;
  TrialBoard board_;
  CheckpointKeeper keeper_;
  std::map<AttemptId, OpenAttempt> open_;
  bool searches_ = false;        // Until then, the sweep's limits and its state are left alone.
  std::set<TrialId> requested_;  // By this run's commands.
  SlotHealth slots_;
  std::optional<CommonFault> common_fault_;  // Made anew when the space changes.
  std::vector<AttemptId> attempts_to_end_;
  // A failure that stops the sweep, unless a trial that is already running finishes an epoch.
  std::optional<std::string> first_trials_fault_;
  NoticeQueue notices_;
  std::vector<std::string> unsaved_;
  std::optional<BestEpoch> leader_;
  bool owes_answers_ = false;  // A worker or a command waits for the next commit.
  bool was_steered_ = false;
  bool has_saved_ = false;
  std::optional<std::uint64_t> bytes_to_come_;
};

}  // namespace rung
