#include "scheduler/service/dispatcher.h"

#include <algorithm>

#include "base/event_loop.h"
#include "base/text.h"
#include "scheduler/service/wire.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

Dispatcher::Dispatcher(const SweepSpec& spec, const SweepSettings& settings, Controller& controller,
                       Depot* depot)
    : spec_(spec),
      settings_(settings),
      controller_(controller),
      depot_(depot),
      roster_(*this, spec.limits.heartbeat_timeout),
      placer_(spec.resources.ranks) {}

std::string Dispatcher::on_join(WorkerId id, const v1::Hello& hello) {
  const int seats = seats_for(spec_.resources, hello.cpus(), hello.gpus());
  if (seats <= 0) {
    return fmt::format("this worker has {} and {}, and each rank needs cpus: {}, gpus: {}.{}",
                       counted(hello.cpus(), "CPU"), counted(hello.gpus(), "GPU"),
                       spec_.resources.cpus, spec_.resources.gpus,
                       hello.gpu_fault().empty() ? "" : ' ' + hello.gpu_fault());
  }
  if (is_invited(id) && spec_.script && seats < spec_.resources.ranks) {
    return fmt::format(
        "the {} of a `script` share a folder, so an invited worker must hold them all, and this "
        "one has room for {}.",
        counted(spec_.resources.ranks, "rank"), seats);
  }
  if (is_invited(id)) depot_->grants().admit(id);
  *roster_.message_to(id).mutable_welcome() = to_welcome(spec_, settings_, seats);
  return "";
}

bool Dispatcher::is_invited(WorkerId id) const {
  return roster_.members().at(id).hello.pass() != v1::Hello::FOLDER;
}

void Dispatcher::on_ready(WorkerId id) {
  const v1::Hello& hello = roster_.members().at(id).hello;
  const int seats = seats_for(spec_.resources, hello.cpus(), hello.gpus());
  placer_.add_worker(id, seats);
  controller_.on_capacity(placer_.all_seats() / spec_.resources.ranks);
  news_.push_back(fmt::format("worker {} joined, with room for {}", name_of_worker(id),
                              counted(seats, "rank")));
  mention_any_shortfall();
}

void Dispatcher::on_leaving(WorkerId id, const std::string& fault) {
  if (!fault.empty()) {
    news_.push_back(fmt::format("worker {} cannot run this sweep: {}", name_of_worker(id), fault));
  }
  unseat(id, "it was told to stop");
  retire(id);
}

void Dispatcher::unseat(WorkerId id, const std::string& why) {
  if (!placer_.has_worker(id)) return;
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
  if (placer_.all_seats() >= spec_.resources.ranks) return;
  news_.push_back(fmt::format(
      "waiting for more workers: a trial needs {}, and those that have joined can hold {}",
      counted(spec_.resources.ranks, "rank"), placer_.all_seats()));
}

void Dispatcher::dispatch() {
  std::erase_if(retiring_, [this](WorkerId id) {
    if (!groups_on(id).empty()) return false;
    roster_.dismiss(id);
    return true;
  });
  follow_slot_health();
  while (controller_.launchable() > 0 && (!idle_.empty() || open_group()) &&
         controller_.prepare()) {
    const std::optional<GroupId> group = group_for_next_trial();
    if (!group) break;
    start(idle_.extract(*group).value());
  }
}

std::optional<Dispatcher::GroupId> Dispatcher::group_for_next_trial() {
  if (depot_ == nullptr) return *idle_.begin();
  const auto [trial, source] = controller_.upcoming();
  // Its last attempt has paused, and is still handing in what the next must find.
  for (const auto& [id, group] : groups_) {
    if (group.streams && group.attempt && group.attempt->trial == trial) return std::nullopt;
  }
  if (const auto keeper = keepers_.find(source); keeper != keepers_.end()) {
    for (const GroupId id : idle_) {
      if (groups_.at(id).leader() == keeper->second) return id;
    }
    if (open_group(keeper->second)) return groups_opened_;
  }
  return *idle_.begin();
}

Dispatcher::Slot& Dispatcher::slot_at(const Parts& parts) {
  if (const auto known = slots_.find(parts); known != slots_.end()) return known->second;
  std::set<int> taken;
  for (const auto& [others, slot] : slots_) taken.insert(slot.number);
  int number = 0;
  while (taken.contains(number)) ++number;
  const std::string& host = roster_.members().at(parts.front().worker).hello.host();
  return slots_[parts] = {number, fmt::format("{}/{}", host, number)};
}

Dispatcher::Parts Dispatcher::reserve_seats(std::optional<WorkerId> worker) {
  while (true) {
    Parts parts = worker ? placer_.reserve_on(*worker) : placer_.reserve();
    if (parts.empty() || !controller_.is_set_aside(slot_at(parts).name)) return parts;
    slot_at(parts).withheld = true;
  }
}

void Dispatcher::follow_slot_health() {
  for (auto& [parts, slot] : slots_) {
    if (!slot.withheld || controller_.is_set_aside(slot.name)) continue;
    slot.withheld = false;
    for (const GroupPlacer::Part& part : parts) placer_.release(part);
  }
  for (const GroupId id : std::set(idle_)) {
    if (controller_.is_set_aside(groups_.at(id).slot)) close(id);
  }
}

void Dispatcher::forget_slots_on(WorkerId id) {
  std::erase_if(slots_, [&](const auto& entry) {
    const auto& [parts, slot] = entry;
    if (std::ranges::count(parts, id, &GroupPlacer::Part::worker) == 0) return false;
    controller_.forget_slot(slot.name);
    if (slot.withheld) {
      for (const GroupPlacer::Part& part : parts) placer_.release(part);
    }
    return true;
  });
}

bool Dispatcher::open_group(std::optional<WorkerId> worker) {
  Group group{.parts = reserve_seats(worker)};
  if (group.parts.empty()) return false;
  group.id = ++groups_opened_;
  group.slot = slot_at(group.parts).name;

  v1::OpenGroup layout;
  layout.set_group(group.id);
  std::vector<v1::Hello> workers;
  for (const GroupPlacer::Part& part : group.parts) {
    layout.add_ranks_by_node(part.ranks);
    workers.push_back(roster_.members().at(part.worker).hello);
  }
  const std::vector<std::string> ips = ips_within_group(workers);
  group.master_address = ips.front();
  for (const GroupPlacer::Part& part : group.parts) {
    layout.set_own_ip(ips[layout.node()]);
    if (part.first_seat) layout.set_first_seat(*part.first_seat);
    *roster_.message_to(part.worker).mutable_open_group() = layout;
    layout.set_node(layout.node() + 1);
    group.open_on.insert(part.worker);
    group.streams = group.streams || is_invited(part.worker);
  }
  groups_[layout.group()] = std::move(group);
  idle_.insert(layout.group());
  return true;
}

void Dispatcher::start(GroupId id) {
  Group& group = groups_.at(id);
  const Launch launch = controller_.launch(group.slot, wall_seconds(),
                                           is_invited(group.leader()) ? depot_->code() : "");
  if (group.streams) grant_files(id, launch);
  group.attempt = launch.attempt;
  v1::Start& start = *roster_.message_to(group.leader()).mutable_start() = to_start(spec_, launch);
  start.set_group(id);
  start.set_master_address(group.master_address);
}

void Dispatcher::grant_files(GroupId id, const Launch& launch) {
  Grant grant{.attempt = launch.attempt,
              .config = config_file_text(launch.config),
              .parent = launch.origin.parent};
  if (launch.resume) grant.resume = launch.resume->id;
  for (const GroupPlacer::Part& part : groups_.at(id).parts) {
    grant.first_rank += std::exchange(grant.ranks, part.ranks);
    if (is_invited(part.worker)) depot_->grants().grant({part.worker, id}, grant);
  }
}

void Dispatcher::on_report(WorkerId id, const v1::Report& message) {
  const Report report = from_message(message);
  const TrialId trial = report.id.attempt.trial;
  // An invited worker's word is not enough: the depot must have made those very files durable.
  const bool counts =
      !is_invited(id) || depot_->grants().vouch_for({id, message.group()}, report.id, report.files);
  const Verdict verdict = counts ? controller_.on_report(report, wall_seconds()) : Verdict();
  (*roster_.message_to(id).mutable_verdict() = to_message(verdict)).set_group(message.group());
  if (depot_ == nullptr || verdict.action == Verdict::Action::kRefuse) return;
  if (is_invited(id) && verdict.action != Verdict::Action::kStop) {
    if (!report.files.empty()) keepers_[trial] = id;
  } else {
    keepers_.erase(trial);
  }
}

void Dispatcher::on_message(WorkerId id, const v1::Message& message) {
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
    case v1::Message::kReady:
      return on_ready(id);
    case v1::Message::kLeaving:
      return on_leaving(id, message.leaving().fault());
    case v1::Message::kFromRank:
      return relay(message.from_rank().group(), id, message);
    case v1::Message::kToRanks:
      return relay(message.to_ranks().group(), id, message);
    default:
      return;
  }
}

void Dispatcher::relay(GroupId id, WorkerId from, const v1::Message& message) {
  const auto group = groups_.find(id);
  if (group == groups_.end() || !group->second.open_on.contains(from)) return;
  const WorkerId leader = group->second.leader();
  for (const WorkerId worker : group->second.open_on) {
    if ((worker == leader) != (from == leader)) roster_.message_to(worker) = message;
  }
}

void Dispatcher::on_attempt_ended(WorkerId id, const v1::AttemptEnded& ended) {
  const auto found = groups_.find(ended.group());
  if (found == groups_.end() || !found->second.attempt || found->second.leader() != id) return;
  Group& group = found->second;
  AttemptEnd end = from_message(ended, *group.attempt);
  // Across hosts, a lost peer or a broken network shows first as an exception in a healthy rank.
  if (end.cause == Cause::kError && group.parts.size() > 1) end.cause = Cause::kCrash;
  const bool finished = end.cause == Cause::kFinished;
  end_attempt(group, std::move(end));
  if (finished && spec_.reuse_processes && !group.closing) {
    idle_.insert(found->first);
  } else {
    close(found->first);
  }
}

void Dispatcher::end_attempt(Group& group, AttemptEnd end) {
  if (!group.attempt) return;
  const bool fallout = end.cause == Cause::kCrash || end.cause == Cause::kWorkerLost ||
                       end.cause == Cause::kInterrupted;
  if (group.preempted && fallout) end.cause = Cause::kPreempted;
  end.attempt = *std::exchange(group.attempt, std::nullopt);
  for (const GroupPlacer::Part& part : group.parts) {
    if (group.streams) depot_->grants().end_attempt({part.worker, group.id});
  }
  controller_.on_end(end, wall_seconds());
}

void Dispatcher::close(GroupId id) {
  Group& group = groups_.at(id);
  if (std::exchange(group.closing, true)) return;
  idle_.erase(id);
  for (const WorkerId worker : group.open_on) {
    roster_.message_to(worker).mutable_close_group()->set_group(id);
  }
}

void Dispatcher::close_all_groups() {
  for (const auto& [id, group] : groups_) close(id);
}

void Dispatcher::on_closed(GroupId id, WorkerId worker) {
  const auto found = groups_.find(id);
  if (found == groups_.end() || found->second.open_on.erase(worker) == 0) return;
  Group& group = found->second;
  placer_.release(*std::ranges::find(group.parts, worker, &GroupPlacer::Part::worker));
  if (group.streams) depot_->grants().withdraw({worker, id});
  // An idle rank may have died while its next trial was on the way.
  if (worker == group.leader()) end_attempt(group, {.cause = Cause::kInterrupted});
  close(id);
  if (group.open_on.empty()) groups_.erase(found);
}

void Dispatcher::retire(WorkerId id) {
  unseat(id, "it was not needed");
  retiring_.insert(id);
  for (const GroupId group : groups_on(id)) {
    groups_.at(group).preempted = true;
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
  forget_slots_on(id);
  if (is_invited(id)) depot_->grants().withdraw({id});
}

std::vector<Dispatcher::GroupId> Dispatcher::groups_on(WorkerId id) const {
  std::vector<GroupId> found;
  for (const auto& [group_id, group] : groups_) {
    if (group.open_on.contains(id)) found.push_back(group_id);
  }
  return found;
}

Demand Dispatcher::demand(std::int64_t most) const {
  const std::int64_t waiting = controller_.launchable(most) - std::ssize(idle_);
  Demand demand{
      .seats = std::max<std::int64_t>(0, waiting * spec_.resources.ranks - placer_.free_seats())};
  std::set<WorkerId> busy;
  for (const auto& [id, group] : groups_) {
    if (group.attempt) busy.insert(group.open_on.begin(), group.open_on.end());
  }
  for (const auto& [id, member] : roster_.members()) {
    if (placer_.has_worker(id) || !groups_on(id).empty()) {
      demand.workers.push_back({member.hello.job(), busy.contains(id)});
    }
  }
  return demand;
}

}  // namespace rung
