#pragma once

#include "proto/trial/trial_client.h"
#include "storage/checkpoints/ranker.h"

namespace rung {

// The trial protocol as rung-script uses it, for one attempt.
//
// Only rank 0 sees epochs end, but every rank must report them. So the others wait in a `share`,
// through which rank 0 tells them what comes next.
class TrialLink {
 public:
  enum class Cue { kBegin, kReport, kEnd };

  TrialLink(WorkerChannel& worker, Json trial)
      : worker_(worker), client_(worker, std::move(trial)) {}

  const Json& trial() const { return client_.trial(); }
  // The last that has been reported.
  int epoch() const { return client_.epoch(); }
  bool is_over() const { return over_; }
  int descriptor() const { return worker_.socket().descriptor(); }

  // Rank 0: tells the other ranks, once they are all waiting.
  void give_cue(Cue cue);
  // The others: begins to wait for that.
  void ask_for_cue();
  bool has_cue() const { return worker_.socket().is_ready(); }
  Cue take_cue();

  struct ReportOptions {
    Path weights;           // Unless empty, a folder that becomes the epoch's checkpoint.
    bool is_ahead = false;  // The script has already trained past it.
  };

  // Ends the next epoch.
  void report(const Metrics& metrics, const ReportOptions& options);
  // Makes a folder the checkpoint of an epoch that was reported without one.
  void attach(int epoch, const Path& weights);
  // Takes back every checkpoint of this attempt.
  void disown();
  void note(const Json& notes);
  // Shows the user a warning, and puts it in the log.
  void warn(const std::string& text);

 private:
  WorkerChannel& worker_;
  TrialClient client_;
  bool over_ = false;
};

}  // namespace rung
