#pragma once

#include "base/json.h"
#include "base/line_socket.h"

namespace rung {

// rung's end of the socket to the witness, which watches a Python script from inside
// (script/site/_rung_site/witness.py). Each message is a line of JSON. The witness begins each
// talk, and the script waits until rung says "go".
//
//   witness  {"at": "start", "evaluation", "loading", "training" or "exit", "steps": N}, perhaps
//   with a
//            framework's "metrics", or "goes_on" if the evaluation goes on ("loop" or "again"),
//            or "trains" if a step is about to be made. At "start" it is asked nothing
//   rung     {"trace": [VALUE...]}   answered by an Provenance for each
//            {"save": ID, "folder": PATH}   answered by what went wrong, or ""
//            {"claim": STEPS}   an epoch has been taken from the evaluations after so many steps;
//                               it has no answer
//            {"go": true}
//   witness  {"error": TEXT}, at any time, if it can watch no longer
class WitnessLink {
 public:
  WitnessLink();

  // What the witness needs, but for the script's output.
  std::map<std::string, std::string> environment() const;
  // Readable when `receive` may have something.
  std::vector<int> descriptors() const;

  // A message, if one has come. Does not wait.
  std::optional<Json> receive();
  void send(const Json& message);
  bool is_connected() const { return socket_.has_value(); }
  // The script goes on unwatched.
  void hang_up();

  // Has the witness begin a talk before the script next trains or evaluates.
  void call_for_attention(bool is_called);

  // Taken by all the script's processes that have had the link, one after another.
  std::int64_t steps() const { return steps_before_ + steps_; }
  std::int64_t steps_before_this_process() const { return steps_before_; }

 private:
  void accept_any();

  std::string name_;
  Descriptor listener_;
  Descriptor attention_;
  bool is_called_ = false;
  std::optional<LineSocket> socket_;
  bool trains_ = false;
  std::int64_t steps_before_ = 0;
  std::int64_t steps_ = 0;
};

}  // namespace rung
