#include "script/runner/trial_link.h"

#include "base/console.h"
#include "storage/checkpoints/disk.h"

namespace rung {

void TrialLink::give_cue(Cue cue) {
  if (trial().at("world_size") == 1 || over_) return;
  client_.ask({{"type", "share"}, {"epoch", epoch() + 1}, {"value", cue}}, "shared");
}

void TrialLink::ask_for_cue() { worker_.send({{"type", "share"}, {"epoch", epoch() + 1}}); }

TrialLink::Cue TrialLink::take_cue() { return worker_.receive().at("value").get<Cue>(); }

void TrialLink::report(const Metrics& metrics, const ReportOptions& options) {
  if (!options.weights.empty()) Disk().rename(options.weights, client_.checkpoint_dir().value());
  over_ = client_.report(metrics, {{"ahead", options.is_ahead}}) != TrialClient::Action::kContinue;
}

void TrialLink::attach(int epoch, const Path& weights) {
  worker_.send({{"type", "attach"}, {"epoch", epoch}, {"folder", weights.string()}});
}

void TrialLink::disown() { worker_.send({{"type", "disown"}}); }

void TrialLink::note(const Json& notes) { worker_.send({{"type", "note"}, {"notes", notes}}); }

void TrialLink::warn(const std::string& text) {
  tell_user("rung: " + text);
  worker_.send({{"type", "warning"}, {"text", text}});
}

}  // namespace rung
