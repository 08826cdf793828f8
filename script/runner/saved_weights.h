#pragma once

#include "script/runner/saved_files.h"

namespace rung {

// What a model's weights are known by: for each tensor, its length and the wrapping sum of its
// elements' bits, as in "640:-1738201". The witness works out the same from the live model.
using Marks = std::set<std::string>;

// Finds given weights in a script's saves, by their values, whatever the files and keys are called.
class SavedWeights {
 public:
  struct Match {
    std::set<Path> files;  // Between them they hold the weights.
    // Where in the one file they are, if one state dict holds them all.
    std::optional<std::string> key;
    bool is_usual_key = false;  // It is the one that `rung weights convert` would take.
  };

  // Tries the files of `likely` first. Each version of a file is read once.
  std::optional<Match> find(const Marks& wanted, const std::map<Path, SavedFiles::Version>& files,
                            const std::set<Path>& likely);
  // Whether there is a state dict in it that rung can read.
  static bool holds_a_model(const Path& file);

 private:
  struct StateDict {
    std::string key;
    bool is_usual = false;
    Marks marks;
  };

  struct Contents {
    SavedFiles::Version version;
    std::vector<StateDict> state_dicts;
  };

  const std::vector<StateDict>& state_dicts_in(const Path& file,
                                               const SavedFiles::Version& version);
  std::optional<Match> find_in_pieces(Marks missing) const;

  std::map<Path, Contents> read_;
};

}  // namespace rung
