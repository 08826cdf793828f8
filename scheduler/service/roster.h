#pragma once

#include <map>

#include "proto/link.h"
#include "proto/transport.h"
#include "scheduler/placement/allocation.h"
#include "storage/catalog/records.h"

namespace rung {

// The workers that have joined, and the conversation with each. For one thread. Times are
// monotonic seconds.
class Roster {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // Returns why the worker is refused, or nothing to admit it.
    virtual std::string on_join(WorkerId id, const v1::Hello& hello) = 0;
    virtual void on_message(WorkerId id, const v1::Message& message) = 0;
    virtual void on_loss(WorkerId id, Cause cause, const std::string& description) = 0;
  };

  struct Member {
    v1::Hello hello;
    Link link;
    std::shared_ptr<ServerStream> stream;
    double heard = 0;
    double sent = 0;
    bool dismissed = false;
  };

  // A worker is lost after `heartbeat_timeout` seconds of silence; a broken stream alone is no
  // loss.
  Roster(Listener& listener, double heartbeat_timeout)
      : listener_(listener), heartbeat_timeout_(heartbeat_timeout) {}

  const std::map<WorkerId, Member>& members() const { return members_; }
  // More than one, if a worker has started afresh before it was missed.
  std::vector<WorkerId> of_job(const std::string& job) const;

  void on_packet(const std::shared_ptr<ServerStream>& stream, v1::Packet packet, double now);
  // Gives up on the silent.
  void expire(double now);
  // Gives up on a worker that is known to be gone. Soon after we stood still ourselves, that costs
  // its trials nothing.
  void drop(WorkerId id, Cause cause, const std::string& description, double now);

  // Queued until `flush`, so that nothing leaves before the commit that it depends on.
  v1::Message& message_to(WorkerId id) { return members_.at(id).link.add(); }
  // Tells a worker to exit. It leaves the roster when it has acknowledged that.
  void dismiss(WorkerId id, bool may_resume = false);
  // Ends the conversation with all who came by the user's invitation, at no cost to their trials.
  void turn_away_invited();
  void flush(double now);

 private:
  void on_hello(const std::shared_ptr<ServerStream>& stream, const v1::Hello& hello);
  void excuse_own_absence(double now);
  void remove(WorkerId id, Cause cause, const StreamEnd& end);

  Listener& listener_;
  double heartbeat_timeout_;
  std::optional<double> last_awake_;
  double excused_until_ = 0;
  std::map<WorkerId, Member> members_;
  std::map<const ServerStream*, WorkerId> by_stream_;
};

}  // namespace rung
