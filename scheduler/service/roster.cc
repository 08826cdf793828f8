#include "scheduler/service/roster.h"

#include <fmt/format.h>

#include "base/text.h"

namespace rung {

std::vector<WorkerId> Roster::of_job(const std::string& job) const {
  std::vector<WorkerId> found;
  for (const auto& [id, member] : members_) {
    if (member.hello.job() == job) found.push_back(id);
  }
  return found;
}

void Roster::on_hello(const std::shared_ptr<ServerStream>& stream, const v1::Hello& hello) {
  if (hello.version() != RUNG_VERSION) {
    return stream->close({StreamEnd::Kind::kRefused,
                          fmt::format("this worker is rung {}, and the scheduler is rung {}; use "
                                      "the same version on every host.",
                                      hello.version(), RUNG_VERSION)});
  }
  const auto [entry, is_new] = members_.try_emplace(hello.worker());
  Member& member = entry->second;
  if (is_new && hello.returning()) {
    members_.erase(entry);
    return stream->close({StreamEnd::Kind::kForgotten, "the scheduler had given this worker up"});
  }
  if (!is_new && hello.pass() != member.hello.pass()) {
    return stream->close({StreamEnd::Kind::kRefused, "another worker has that number."});
  }
  if (!is_new) {
    by_stream_.erase(member.stream.get());
    member.stream->close({});
    member.link.rewind();
  }
  member.hello = hello;
  member.stream = stream;
  member.sent = 0;
  if (const std::string refusal = is_new ? listener_.on_join(hello.worker(), hello) : "";
      !refusal.empty()) {
    members_.erase(entry);
    return stream->close({StreamEnd::Kind::kRefused, refusal});
  }
  by_stream_[stream.get()] = hello.worker();
}

void Roster::on_packet(const std::shared_ptr<ServerStream>& stream, v1::Packet packet, double now) {
  if (packet.has_hello()) on_hello(stream, packet.hello());
  const auto found = by_stream_.find(stream.get());
  if (found == by_stream_.end()) return;
  const WorkerId id = found->second;
  Member& member = members_.at(id);
  member.heard = now;
  for (const v1::Message& message : member.link.receive(std::move(packet))) {
    listener_.on_message(id, message);
  }
  if (member.dismissed && member.link.is_acknowledged())
    drop(id, Cause::kPreempted, "dismissed", now);
}

// Time in which the scheduler itself was stopped, by Ctrl-Z or a slow disk, is no worker's silence.
void Roster::excuse_own_absence(double now) {
  if (now - std::exchange(last_awake_, now).value_or(now) <= heartbeat_timeout_ / 2) return;
  excused_until_ = now + 2 * heartbeat_timeout_;  // Workers may have given us up meanwhile.
  for (auto& [id, member] : members_) member.heard = now;
}

void Roster::expire(double now) {
  excuse_own_absence(now);
  std::vector<WorkerId> silent;
  for (const auto& [id, member] : members_) {
    if (now - member.heard > heartbeat_timeout_) silent.push_back(id);
  }
  for (const WorkerId id : silent) {
    drop(id, Cause::kWorkerLost,
         fmt::format("the worker on {} sent no heartbeat for {}", members_.at(id).hello.host(),
                     format_duration(heartbeat_timeout_)),
         now);
  }
}

void Roster::drop(WorkerId id, Cause cause, const std::string& description, double now) {
  excuse_own_absence(now);
  remove(id, now < excused_until_ ? Cause::kInterrupted : cause,
         {StreamEnd::Kind::kForgotten, description});
}

void Roster::turn_away_invited() {
  std::vector<WorkerId> invited;
  for (const auto& [id, member] : members_) {
    if (member.hello.pass() == v1::Hello::INVITATION) invited.push_back(id);
  }
  for (const WorkerId id : invited) {
    remove(id, Cause::kInterrupted, {StreamEnd::Kind::kRefused, "its invitation was revoked"});
  }
}

void Roster::remove(WorkerId id, Cause cause, const StreamEnd& end) {
  listener_.on_loss(id, cause, end.message);
  const auto entry = members_.extract(id);
  by_stream_.erase(entry.mapped().stream.get());
  entry.mapped().stream->close(end);
}

void Roster::dismiss(WorkerId id, bool may_resume) {
  Member& member = members_.at(id);
  if (std::exchange(member.dismissed, true)) return;
  message_to(id).mutable_dismiss()->set_may_resume(may_resume &&
                                                   member.hello.pass() == v1::Hello::INVITATION);
}

void Roster::flush(double now) {
  for (auto& [id, member] : members_) {
    if (!member.link.has_unsent() && now - member.sent < std::min(heartbeat_timeout_ / 8, 1.))
      continue;
    member.stream->send(member.link.take_packet());
    member.sent = now;
  }
}

}  // namespace rung
