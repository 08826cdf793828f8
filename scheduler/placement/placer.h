#pragma once

#include "scheduler/placement/admission.h"
#include "scheduler/placement/seating.h"

namespace rung {

// Decides where trials run, and which groups of ranks are kept warm for them. Pure.
//
// Seating says where a group could sit, and Admission whether a trial may start there, going by
// the Ledger. Whoever carries out the decisions tells the placer and its ledger what happens.
class Placer {
 public:
  struct Options {
    std::int64_t gpus_to_come = 0;  // From the sweep's launcher, in all.
    Seating::Filter is_usable = [](const Allocation&) { return true; };
  };

  // At most one of the first two is set. If neither is, the trial must wait.
  struct Decision {
    std::optional<GroupId> group;  // An idle one.
    std::optional<Allocation> new_group;
    std::vector<GroupId> in_the_way;  // Close these, and ask again when they have gone.
    // It waits for other people's processes, while trials that need less can run.
    bool is_out_of_the_way = false;
  };

  // `spec` must outlive it.
  Placer(const SweepSpec& spec, Options options);
  Placer(const Placer&) = delete;
  Placer& operator=(const Placer&) = delete;

  void add_worker(WorkerId worker, const Host& host);
  void remove_worker(WorkerId worker);
  void on_open(GroupId id, const Allocation& allocation);
  void on_closed(GroupId id, WorkerId worker);
  // Call it before the ledger's `on_end`. Returns whether the trial is to be given more room.
  bool on_out_of_memory(GroupId id, Ledger::Kind kind);
  // From now on, a trial that has three quarters of a GPU has all that it will get.
  void expect_others_to_stay() { others_stay_ = true; }
  // The group's trial, if it has one, was a client of MPS when some client had a fatal fault.
  void keep_from_mps(GroupId id);
  // Returns the groups that a fatal fault in this one has reached, itself included.
  std::vector<GroupId> on_gpu_fault(GroupId id);
  // Those whose MPS daemon has gone.
  std::vector<GroupId> groups_without_daemon() const;

  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }
  const Seating& seating() const { return seating_; }

  // Forgets which trials were waiting. The questions below are answered as of `now`.
  void begin_round(double now);
  // Whether a trial as small as any so far could start, perhaps once some groups have closed.
  bool has_room();
  // A trial that must wait keeps its place for the rest of the round. It goes to `preferred` if it
  // can.
  Decision place(TrialId trial, const Json& config, std::optional<WorkerId> preferred);
  // A group to open now, since it will soon be given a trial.
  std::optional<Allocation> group_to_warm() const;
  // Idle groups whose memory is needed.
  std::vector<GroupId> groups_to_close();

  // What has kept trials waiting in this round.
  Bottleneck bottleneck() const { return bottleneck_; }
  Bottleneck bottleneck_on(WorkerId worker, std::optional<int> gpu) const;
  // Trials have been given GPUs, and have been seen to use none.
  bool leaves_gpus_idle() const;
  std::vector<DeviceRecord> devices() const;

 private:
  struct Request {
    Ledger::Needs needs;
    bool outside_mps = false;
    std::optional<WorkerId> preferred;
  };

  struct Option {
    Allocation allocation;
    const Ledger::Group* group = nullptr;  // Null for a new one.
    std::vector<Ledger::Holding> holdings;
    Admission::Answer answer;
    std::optional<std::size_t> lacking;  // The holding that the bottleneck is in.
  };

  Request smallest_request() const;
  bool is_at_limit() const;
  bool suits(const Allocation& allocation) const;
  Admission::Prospects prospects() const;
  bool takes_mps(const Allocation& allocation) const;
  Option consider(Allocation allocation, const Ledger::Group* group, const Request& request) const;
  void add_replacements(const Request& request, std::vector<Option>& options) const;
  std::optional<Option> best_option(const Request& request) const;
  auto rank_of(const Option& option, const Request& request) const;
  void stop_warming_near(const std::vector<GroupId>& groups);

  const SweepSpec& spec_;
  Seating::Filter is_usable_;
  Seating seating_;
  bool has_gpus_ = false;  // What `seating_` says, which would walk every host each time.
  Ledger ledger_;
  std::set<TrialId> outside_mps_;
  std::map<std::pair<WorkerId, int>, int> gpu_faults_;
  std::set<GroupId> faulted_;
  std::set<WorkerId> not_to_warm_;
  bool others_stay_ = false;

  // Of this round.
  double now_ = 0;
  std::optional<Admission> admission_;
  Bottleneck bottleneck_ = Bottleneck::kNone;
};

}  // namespace rung
