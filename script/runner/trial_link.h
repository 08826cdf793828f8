#pragma once

#include "base/json.h"
#include "base/line_socket.h"
#include "storage/checkpoints/ranker.h"

namespace rung {

// The worker has closed the socket, which means to exit.
struct WorkerHungUp {};

// One attempt's side of the trial protocol (docs/reference/trial-protocol.md).
//
// Only rank 0 sees epochs end, but every rank must report them. So the others wait in a `share`,
// through which rank 0 tells them what comes next.
class TrialLink {
 public:
  enum class Cue { kBegin, kReport, kEnd };

  TrialLink(LineSocket& socket, Json trial);

  const Json& trial() const { return trial_; }
  // The last that has been reported.
  int epoch() const { return epoch_; }
  bool is_over() const { return over_; }
  int descriptor() const { return socket_.descriptor(); }

  // Rank 0: tells the other ranks, once they are all waiting.
  void give_cue(Cue cue);
  // The others: begins to wait for that.
  void ask_for_cue();
  bool has_cue() const { return socket_.is_ready(); }
  Cue take_cue();

  struct Particulars {
    Path weights;           // Unless empty, a folder that becomes the epoch's checkpoint.
    bool is_ahead = false;  // The script has already trained past it.
  };

  // Ends the next epoch.
  void report(const Metrics& metrics, const Particulars& particulars);
  // Makes a folder the checkpoint of an epoch that was reported without one.
  void attach(int epoch, const Path& weights);
  // Takes back every checkpoint of this attempt.
  void disown();
  void note(const Json& notes);
  // Shows the user a warning, and puts it in the log.
  void warn(const std::string& text);

 private:
  void send(const Json& message);
  Json receive();

  LineSocket& socket_;
  Json trial_;
  int epoch_;
  Path checkpoint_dir_;
  bool over_ = false;
};

}  // namespace rung
