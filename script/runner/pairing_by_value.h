#pragma once

#include <functional>

#include "script/runner/epoch_reporter.h"
#include "script/runner/evidence.h"

namespace rung {

// Gives the epochs of a witnessed script the files that hold the very weights that were evaluated.
class PairingByValue {
 public:
  // Has the script write an origin's weights into a folder, if it still can.
  using Saver = std::function<void(const Provenance& origin, const Path& folder)>;

  // The references must outlive it.
  PairingByValue(const ScriptSpec& spec, EpochReporter& epochs, SavedFiles& files, Saver saver);

  // The epoch is closed, and `saves` are those since the one before it.
  void on_epoch(int epoch, const Provenance& origin, const SavedFiles::Saves& saves);
  // The script has ended. Its last saves may be of any epoch.
  void on_exit();

 private:
  bool keep_scripts_save(int epoch, const Marks& marks, const std::set<Path>& recent);
  bool keep_own_save(int epoch, const Provenance& origin, const std::set<Path>& recent);
  void keep_late_saves(const std::set<Path>& recent);
  std::set<Path> companions_of(const Path& weights, const std::set<Path>& recent) const;

  const ScriptSpec& spec_;
  EpochReporter& epochs_;
  SavedFiles& files_;
  Saver saver_;
  SavedWeights saved_;
  std::map<int, Marks> unsaved_;  // Of the epochs that the sweep wants, and that have no weights.
};

}  // namespace rung
