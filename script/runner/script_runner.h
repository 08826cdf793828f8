#pragma once

#include "script/runner/fork_server.h"
#include "script/runner/private_folder.h"
#include "script/runner/trial_link.h"
#include "script/script_spec.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// The script was stopped from doing what would spoil other trials too, such as saving over a file
// that they share.
class SweepFault : public Error {
 public:
  using Error::Error;
};

// One rank of a `script` sweep: runs the user's program for trial after trial.
class ScriptRunner {
 public:
  // `sweep` is the worker's first message, which comes before any trial.
  explicit ScriptRunner(const Json& sweep);

  // Loads the script's libraries, if they are the same for every trial.
  void warm_up();

  // Throws ScriptFailed, or Error.
  void run(TrialLink& link);

 private:
  // Where one attempt's files are.
  struct Places {
    Path folder;  // The script's working folder.
    Path own;     // rung's, for the values and for checkpoints on their way.
    Path output;  // Where what the script wrote ends up.
  };

  Places places_for(const Json& trial) const;
  PrivateFolder::Rules folder_rules(const std::vector<std::string>& words) const;
  ProcessOptions launch_for(const Json& trial, const Places& places) const;
  void keep_outputs_private(ProcessOptions& launch, const Places& places) const;
  ForkServer* fork_server_for(const ProcessOptions& launch);
  void lead(TrialLink& link, const Places& places);
  void follow(TrialLink& link, const Places& places);

  ScriptSpec spec_;
  Criteria criteria_;
  std::vector<std::string> inputs_;
  bool leads_;
  Path workdir_;
  SweepFolder sweep_;
  std::optional<ForkServer> forks_;
  Path last_own_;
};

}  // namespace rung
