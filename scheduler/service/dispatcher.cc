#include "scheduler/service/dispatcher.h"

#include <algorithm>

#include "base/event_loop.h"
#include "base/text.h"
#include "scheduler/service/wire.h"

namespace rung {

Dispatcher::Dispatcher(const SweepSpec& spec, const SweepSettings& settings, Controller& controller)
    : spec_(spec),
      settings_(settings),
      controller_(controller),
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
  *roster_.message_to(id).mutable_welcome() = to_welcome(spec_, settings_, seats);
  return "";
}

void Dispatcher::on_ready(WorkerId id) {
  const v1::Hello& hello = roster_.members().at(id).hello;
  const int seats = seats_for(spec_.resources, hello.cpus(), hello.gpus());
  placer_.add_worker(id, seats);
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
  while (controller_.launchable() > 0 && (!idle_.empty() || open_group())) {
    start(idle_.extract(idle_.begin()).value());
  }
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

Dispatcher::Parts Dispatcher::reserve_seats() {
  while (true) {
    Parts parts = placer_.reserve();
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

bool Dispatcher::open_group() {
  Group group{.parts = reserve_seats()};
  if (group.parts.empty()) return false;
  group.slot = slot_at(group.parts).name;

  v1::OpenGroup layout;
  layout.set_group(++groups_opened_);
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
  }
  groups_[layout.group()] = std::move(group);
  idle_.insert(layout.group());
  return true;
}

void Dispatcher::start(GroupId id) {
  Group& group = groups_.at(id);
  const Launch launch = controller_.launch(group.slot, wall_seconds());
  group.attempt = launch.attempt;
  v1::Start& start = *roster_.message_to(group.leader()).mutable_start() = to_start(spec_, launch);
  start.set_group(id);
  start.set_master_address(group.master_address);
}

void Dispatcher::on_message(WorkerId id, const v1::Message& message) {
  switch (message.kind_case()) {
    case v1::Message::kReport: {
      const Verdict verdict = controller_.on_report(from_message(message.report()), wall_seconds());
      (*roster_.message_to(id).mutable_verdict() = to_message(verdict))
          .set_group(message.report().group());
      return;
    }
    case v1::Message::kAttemptEnded:
      return on_attempt_ended(message.attempt_ended());
    case v1::Message::kGroupClosed:
      return on_closed(message.group_closed().group(), id);
    case v1::Message::kWarning:
      return controller_.on_warning(message.warning().trial(), message.warning().text());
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
  if (group == groups_.end()) return;
  const WorkerId leader = group->second.leader();
  for (const WorkerId worker : group->second.open_on) {
    if ((worker == leader) != (from == leader)) roster_.message_to(worker) = message;
  }
}

void Dispatcher::on_attempt_ended(const v1::AttemptEnded& ended) {
  const auto found = groups_.find(ended.group());
  if (found == groups_.end() || !found->second.attempt) return;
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
