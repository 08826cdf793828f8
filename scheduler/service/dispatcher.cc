#include "scheduler/service/dispatcher.h"

#include <algorithm>

#include "base/text.h"
#include "scheduler/service/gpu_notices.h"
#include "scheduler/service/wire.h"

namespace rung {
namespace {

// Smaller trials go ahead of so many that are waiting for room, and no more are made for that.
constexpr int kMostPassedOver = 8;
constexpr double kSecondsToMentionStall = 2;
constexpr double kSecondsToWaitForLittle = 30;  // Such as what a desktop holds.
constexpr double kSecondsToWaitForGpus = 600;

}  // namespace

Dispatcher::Dispatcher(const SweepSpec& spec, const SweepSettings& settings, Controller& controller,
                       FileServer* file_server)
    : spec_(spec),
      settings_(settings),
      controller_(controller),
      remote_files_(file_server),
      roster_(*this, spec.limits.heartbeat_timeout),
      placer_(spec, {.gpus_to_come = gpus_to_be_launched(spec),
                     .is_usable = [this](const Allocation& allocation) {
                       return !is_set_aside(allocation);
                     }}) {}

std::string Dispatcher::on_join(WorkerId id, const v1::Hello& hello) {
  const int seats = seats_for(spec_.resources, hello.cpus(), hello.gpus_size());
  if (seats <= 0) {
    return fmt::format("this worker has {} and {}, and each rank needs cpus: {}, gpus: {}.{}",
                       counted(hello.cpus(), "CPU"), counted(hello.gpus_size(), "GPU"),
                       spec_.resources.cpus, spec_.resources.gpus_text(),
                       hello.gpu_fault().empty() ? "" : ' ' + hello.gpu_fault());
  }
  const bool is_invited = hello.pass() != v1::Hello::FOLDER;
  if (is_invited && spec_.program.ranks_share_a_folder() && seats < spec_.resources.ranks) {
    return fmt::format(
        "the {} of a `script` share a folder, so an invited worker must hold them all, and this "
        "one has room for {}.",
        counted(spec_.resources.ranks, "rank"), seats);
  }
  if (is_invited) remote_files_.admit(id);
  *roster_.message_to(id).mutable_welcome() =
      to_welcome(spec_, settings_, seats, hello.gpus_size());
  return "";
}

void Dispatcher::on_ready(WorkerId id, const v1::Ready& ready) {
  const v1::Hello& hello = roster_.members().at(id).hello;
  Host host = to_host(hello, ready);
  host.may_span = !(remote_files_.is_invited(id) && spec_.program.ranks_share_a_folder());
  placer_.add_worker(id, host);
  on_usage(id, ready.usage());
  const Seating& seating = placer_.seating();
  controller_.on_capacity(
      std::min(seating.all_seats() / spec_.resources.ranks, spec_.limits.concurrent));
  news_.push_back(fmt::format("worker {} joined, with room for {}", name_of_worker(id),
                              counted(seating.seats_on(id), "rank")));
  std::ranges::move(gpu_notices(spec_.resources, hello, ready, seating.gives_gpus(id)),
                    std::back_inserter(notices_));
  mention_any_shortfall();
}

void Dispatcher::on_usage(WorkerId id, const v1::Usage& usage) {
  ledger_.on_usage(id, from_message(usage));
  if (const std::vector<GroupId> orphans = placer_.groups_without_daemon(); !orphans.empty()) {
    notices_.push_back(
        fmt::format("going on without MPS on {}, since its daemon has ended", name_of_worker(id)));
    on_gpu_fault(orphans);
  }
}

void Dispatcher::on_leaving(WorkerId id, const std::string& fault) {
  if (!fault.empty()) {
    news_.push_back(fmt::format("worker {} cannot run this sweep: {}", name_of_worker(id), fault));
  }
  unseat(id, "it was told to stop");
  retire(id);
}

void Dispatcher::unseat(WorkerId id, const std::string& why) {
  if (!placer_.seating().has_worker(id)) return;
  placer_.remove_worker(id);
  if (controller_.is_halted() || controller_.is_over()) return;
  news_.push_back(fmt::format("worker {} left: {}", name_of_worker(id), why));
  mention_any_shortfall();
}

std::string Dispatcher::name_of_worker(WorkerId id) const {
  const v1::Hello& hello = roster_.members().at(id).hello;
  return hello.job().empty() ? hello.host() : fmt::format("{} (job {})", hello.host(), hello.job());
}

void Dispatcher::mention_any_shortfall() {
  if (placer_.seating().all_seats() >= spec_.resources.ranks) return;
  news_.push_back(fmt::format(
      "waiting for more workers: a trial needs {}, and those that have joined can hold {}",
      counted(spec_.resources.ranks, "rank"), placer_.seating().all_seats()));
}

void Dispatcher::dispatch(double now) {
  now_ = std::max(now_, now);
  std::erase_if(retiring_, [this](WorkerId id) {
    if (!groups_on(id).empty()) return false;
    roster_.dismiss(id);
    return true;
  });
  if (controller_.slot_health().is_any_set_aside()) {
    for (const GroupId id : std::set(ledger_.idle())) {
      if (is_set_aside(ledger_.groups().at(id).allocation)) close(id);
    }
  }
  placer_.begin_round(now_);
  if (launch_trials()) warm_groups();
  for (const GroupId id : placer_.groups_to_close()) close(id);
  unpin_where_memory_is_short();
  watch_for_stall();
  if (placer_.leaves_gpus_idle() && !std::exchange(has_mentioned_idle_gpus_, true)) {
    notices_.emplace_back(
        "trials have not used their GPUs so far, so as many run as the CPUs allow");
  }
}

bool Dispatcher::is_set_aside(const Allocation& allocation) {
  const SlotHealth& health = controller_.slot_health();
  return health.is_any_set_aside() && health.is_set_aside(names_.suspect(allocation));
}

// The next trial is chosen only once there is room for one, so that the choice is as well informed
// as it can be.
bool Dispatcher::launch_trials() {
  std::set<TrialId> waiting;
  for (int in_line = 0; in_line < kMostPassedOver;) {
    const std::int64_t passed_over = std::ssize(waiting);
    if (controller_.launchable(passed_over + 1) <= passed_over || !placer_.has_room() ||
        !controller_.prepare(waiting))
      break;
    Controller::Upcoming next = controller_.upcoming(waiting);
    if (remote_files_.is_sending(next.trial)) break;
    const Placer::Decision decision =
        placer_.place(next.trial, next.config, remote_files_.worker_with_copy_of(next.source));
    for (const GroupId id : decision.in_the_way) close(id);
    if (!decision.in_the_way.empty()) return false;
    if (decision.group || decision.new_group) {
      start(decision.group ? *decision.group : open_group(*decision.new_group), std::move(next));
    } else {
      waiting.insert(next.trial);
      if (!decision.is_out_of_the_way) ++in_line;
    }
  }
  return true;
}

// Trials that wait only for a measurement or a suggestion can load their libraries meanwhile.
void Dispatcher::warm_groups() {
  const Bottleneck bottleneck = placer_.bottleneck();
  if (bottleneck != Bottleneck::kNone && bottleneck != Bottleneck::kMeasuring) return;
  while (placer_.seating().free_seats() > 0) {
    const std::int64_t warm = std::ssize(ledger_.idle());
    const auto allocation =
        controller_.launchable(warm + 1) > warm ? placer_.group_to_warm() : std::nullopt;
    if (!allocation) return;
    open_group(*allocation);
  }
}

// The CPUs that are left idle are of use to the running trials' data loaders.
void Dispatcher::unpin_where_memory_is_short() {
  if (placer_.bottleneck() != Bottleneck::kHostMemory) return;
  for (const auto& [id, worker] : ledger_.workers()) {
    if (unpinned_.contains(id) ||
        placer_.bottleneck_on(id, std::nullopt) != Bottleneck::kHostMemory)
      continue;
    unpinned_.insert(id);
    roster_.message_to(id).mutable_unpin();
  }
}

void Dispatcher::watch_for_stall() {
  const Bottleneck bottleneck = placer_.bottleneck();
  if (ledger_.busy_groups() > 0 ||
      (bottleneck != Bottleneck::kOtherProcesses && bottleneck != Bottleneck::kGpuMemory)) {
    has_mentioned_stall_ = false;
    return stalled_since_.reset();
  }
  // Where processes cannot be told apart, ours may be among the others.
  for (const GroupId id : std::set(ledger_.idle())) close(id);
  stalled_since_ = stalled_since_.value_or(now_);
  if (now_ - *stalled_since_ > kSecondsToMentionStall &&
      !std::exchange(has_mentioned_stall_, true)) {
    notices_.push_back(fmt::format(
        "other processes hold GPU memory that the next trial needs; waiting for them, for up to {}",
        format_duration(kSecondsToWaitForGpus)));
  }
  if (now_ - *stalled_since_ > kSecondsToWaitForLittle) placer_.expect_others_to_stay();
  if (now_ - *stalled_since_ > kSecondsToWaitForGpus) {
    controller_.halt(SweepState::kLimited,
                     "other processes hold GPU memory that its remaining trials need");
  }
}

GroupId Dispatcher::open_group(const Allocation& allocation) {
  const GroupId id = ++groups_opened_;
  placer_.on_open(id, allocation);
  OpenGroup& group = groups_[id] = {.id = id,
                                    .place = {.slot = names_.slot(allocation),
                                              .gpus = names_.gpus(allocation),
                                              .suspect = names_.suspect(allocation)}};
  std::vector<v1::Hello> hellos;
  for (const Allocation::Part& part : allocation.parts) {
    hellos.push_back(roster_.members().at(part.worker).hello);
    group.workers.push_back(part.worker);
    group.open_on.insert(part.worker);
  }
  group.place.code = remote_files_.code_on(group.leader());
  for (v1::OpenGroup& layout : to_layouts(allocation, hellos)) {
    layout.set_group(id);
    if (layout.node() == 0) group.master_address = layout.own_ip();
    *roster_.message_to(group.workers[layout.node()]).mutable_open_group() = layout;
  }
  return id;
}

void Dispatcher::start(GroupId id, Controller::Upcoming next) {
  OpenGroup& group = groups_.at(id);
  const Launch launch = controller_.launch(next, group.place, wall_seconds());
  ledger_.on_start(id, next.trial, std::move(next.config), now_);
  remote_files_.on_start(id, ledger_.groups().at(id).allocation, launch);
  group.attempt = launch.attempt;
  v1::Start& start = *roster_.message_to(group.leader()).mutable_start() = to_start(spec_, launch);
  start.set_group(id);
  start.set_master_address(group.master_address);
}

void Dispatcher::on_report(WorkerId id, const v1::Report& message) {
  const Report report = from_message(message);
  const bool counts = remote_files_.confirms(id, message.group(), report);
  const Verdict verdict = counts ? controller_.on_report(report, wall_seconds()) : Verdict();
  (*roster_.message_to(id).mutable_verdict() = to_message(verdict)).set_group(message.group());
  if (verdict.action == Verdict::Action::kRefuse) return;
  const OpenGroup* group = find(message.group(), id);
  if (group != nullptr && group->attempt && !report.attached && !report.disowns)
    ledger_.on_epoch(group->id, now_);
  remote_files_.on_verdict(id, report, verdict);
}

void Dispatcher::on_ask(WorkerId id, const v1::Ask& ask) {
  const OpenGroup* group = find(ask.group(), id);
  if (group == nullptr || !group->attempt) return;
  const AskedValue answer = controller_.on_ask(*group->attempt, ask.name(),
                                               Json::parse(ask.distribution(), nullptr, false));
  v1::AskedValue& message = *roster_.message_to(id).mutable_asked_value();
  message.set_group(ask.group());
  message.set_value(to_text(answer.value));
  message.set_refusal(answer.refusal);
}

void Dispatcher::on_message(WorkerId id, const v1::Message& message) {
  now_ = std::max(now_, roster_.members().at(id).heard);
  switch (message.kind_case()) {
    case v1::Message::kReport:
      return on_report(id, message.report());
    case v1::Message::kAttemptEnded:
      return on_attempt_ended(id, message.attempt_ended());
    case v1::Message::kGroupClosed:
      return on_closed(message.group_closed().group(), id);
    case v1::Message::kWarning:
      return controller_.on_warning(message.warning().trial(), message.warning().text());
    case v1::Message::kNote:
      return controller_.on_note({message.note().trial(), message.note().attempt()},
                                 Json::parse(message.note().notes(), nullptr, false));
    case v1::Message::kAsk:
      return on_ask(id, message.ask());
    case v1::Message::kReady:
      return on_ready(id, message.ready());
    case v1::Message::kUsage:
      return on_usage(id, message.usage());
    case v1::Message::kGroupUsage:
      return ledger_.on_early_usage(id, from_message(message.group_usage()));
    case v1::Message::kGroupReady:
      if (const OpenGroup* group = find(message.group_ready().group(), id))
        ledger_.on_ready(group->id, now_);
      return;
    case v1::Message::kLeaving:
      return on_leaving(id, message.leaving().fault());
    case v1::Message::kFromRank:
    case v1::Message::kToRanks: {
      const GroupId of =
          message.has_from_rank() ? message.from_rank().group() : message.to_ranks().group();
      if (const OpenGroup* group = find(of, id)) group->relay(roster_, id, message);
      return;
    }
    default:
      return;
  }
}

OpenGroup* Dispatcher::find(GroupId id, WorkerId worker) {
  const auto found = groups_.find(id);
  return found != groups_.end() && found->second.open_on.contains(worker) ? &found->second
                                                                          : nullptr;
}

void Dispatcher::on_attempt_ended(WorkerId id, const v1::AttemptEnded& ended) {
  OpenGroup* group = find(ended.group(), id);
  if (group == nullptr || !group->attempt || group->leader() != id) return;
  AttemptEnd end = from_message(ended, *group->attempt);
  if (ended.resource_fault() != v1::NO_RESOURCE_FAULT && group->outside_cause) {
    end.cause = *group->outside_cause;
  } else if (ended.resource_fault() == v1::GPU_FAULT) {
    const std::vector<GroupId> reached = placer_.on_gpu_fault(group->id);
    if (!reached.empty()) {
      notices_.push_back(fmt::format(
          "a trial on GPU {} of {} had a fatal fault, which MPS spreads to all that share it; they "
          "run again outside MPS",
          group->place.gpus, name_of_worker(id)));
    }
    on_gpu_fault(reached);
  } else if (ended.resource_fault() != v1::NO_RESOURCE_FAULT) {
    end.cause = Cause::kOutOfMemory;
    end.was_crowded = placer_.on_out_of_memory(
        group->id, ended.resource_fault() == v1::OUT_OF_GPU_MEMORY ? Ledger::kGpu : Ledger::kHost);
  }
  // Across hosts, a lost peer or a broken network shows first as an exception in a healthy rank.
  if (end.cause == Cause::kError && group->workers.size() > 1) end.cause = Cause::kCrash;
  if (end.cause != Cause::kFinished || !spec_.reuse_processes) close(group->id);
  end_attempt(*group, std::move(end));
}

void Dispatcher::on_gpu_fault(const std::vector<GroupId>& reached) {
  for (const GroupId id : reached) {
    OpenGroup& group = groups_.at(id);
    group.outside_cause = group.outside_cause.value_or(Cause::kGpuFault);
    placer_.keep_from_mps(id);
    close(id);
  }
}

void Dispatcher::end_attempt(OpenGroup& group, AttemptEnd end) {
  if (!group.attempt) return;
  const bool fallout = end.cause == Cause::kCrash || end.cause == Cause::kWorkerLost ||
                       end.cause == Cause::kInterrupted ||
                       (end.cause == Cause::kError && group.outside_cause == Cause::kGpuFault);
  if (group.outside_cause && fallout) end.cause = *group.outside_cause;
  end.attempt = *std::exchange(group.attempt, std::nullopt);
  end.peaks = ledger_.on_end(group.id, end.cause == Cause::kFinished, now_);
  remote_files_.on_end(group.id);
  controller_.on_end(end, wall_seconds());
}

void Dispatcher::close(GroupId id) {
  OpenGroup& group = groups_.at(id);
  if (std::exchange(group.closing, true) || group.open_on.empty()) return;
  ledger_.on_closing(id);
  for (const WorkerId worker : group.open_on) {
    roster_.message_to(worker).mutable_close_group()->set_group(id);
  }
}

void Dispatcher::close_all_groups() {
  for (const auto& [id, group] : groups_) close(id);
}

void Dispatcher::on_steered() {
  for (const AttemptId attempt : controller_.take_attempts_to_end()) {
    for (const auto& [id, group] : groups_) {
      if (group.attempt == attempt) close(id);
    }
  }
  for (const auto& [id, member] : roster_.members())
    roster_.message_to(id).mutable_limits()->set_epoch_timeout(
        spec_.limits.epoch_timeout.value_or(0));
}

void Dispatcher::on_closed(GroupId id, WorkerId worker) {
  OpenGroup* group = find(id, worker);
  if (group == nullptr) return;
  remote_files_.on_closed(id, worker);
  // An idle rank may have died while its next trial was on the way.
  if (worker == group->leader()) end_attempt(*group, {.cause = Cause::kInterrupted});
  placer_.on_closed(id, worker);
  group->open_on.erase(worker);
  close(id);
  if (group->open_on.empty()) groups_.erase(id);
}

void Dispatcher::retire(WorkerId id) {
  unseat(id, "it was not needed");
  retiring_.insert(id);
  for (const GroupId group : groups_on(id)) {
    groups_.at(group).outside_cause = Cause::kPreempted;
    close(group);
  }
}

void Dispatcher::on_loss(WorkerId id, Cause cause, const std::string& description) {
  unseat(id, description);
  retiring_.erase(id);
  for (const GroupId group : groups_on(id)) {
    end_attempt(groups_.at(group), {.cause = cause, .error = description});
    on_closed(group, id);
  }
  for (const std::string& name : names_.forget(id)) controller_.forget_slot(name);
  unpinned_.erase(id);
  remote_files_.on_loss(id);
}

std::vector<GroupId> Dispatcher::groups_on(WorkerId id) const {
  std::vector<GroupId> found;
  for (const auto& [group_id, group] : groups_) {
    if (group.open_on.contains(id)) found.push_back(group_id);
  }
  return found;
}

Demand Dispatcher::demand(std::int64_t most) const {
  const std::int64_t allowed = spec_.limits.concurrent - ledger_.busy_groups();
  const std::int64_t waiting = controller_.launchable(std::min(most, allowed));
  const Seating& seating = placer_.seating();
  // Seats that the placer will not fill are no use to a waiting trial.
  const std::int64_t at_hand =
      placer_.bottleneck() != Bottleneck::kNone
          ? seating.loose_seats()
          : seating.free_seats() + std::ssize(ledger_.idle()) * spec_.resources.ranks;
  Demand demand{.seats = std::max<std::int64_t>(0, waiting * spec_.resources.ranks - at_hand)};
  std::set<WorkerId> busy;
  for (const auto& [id, group] : groups_) {
    if (group.attempt) busy.insert(group.open_on.begin(), group.open_on.end());
  }
  for (const auto& [id, member] : roster_.members()) {
    if (seating.has_worker(id) || !groups_on(id).empty()) {
      demand.workers.push_back({member.hello.job(), busy.contains(id)});
    }
  }
  return demand;
}

}  // namespace rung
