#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/field.h"
#include "base/files.h"

namespace rung {

// Under `rung check`, the trial's note that lists each value shown: its `text`, and either its
// `epoch` and that epoch's `files`, or `why` it is none.
inline constexpr const char* kSeenNote = "seen";

// By a parameter's name and the plain_text of its value, the words that stand for that value.
using Spellings = std::map<std::string, std::map<std::string, std::vector<std::string>>>;

// A sweep file's `script` section: how to run a program that knows nothing of rung, and where to
// find its results. docs/guides/scripts.md describes every key.
struct ScriptSpec {
  enum class Holds { kUnstated, kBest, kLast };
  enum class Saves { kUnstated, kBeforePrinting, kAfterPrinting };

  struct Pattern {
    std::string metric;
    std::string regex;
  };

  // Throws FieldError. The words' $names are checked apart, since that takes the space.
  static ScriptSpec parse(const Field& section);

  bool can_pause() const { return !resume.empty(); }
  bool mentions(std::string_view reference) const;

  std::vector<std::string> run;
  std::vector<std::string> resume;
  Spellings spellings;
  std::vector<Pattern> patterns;  // If there are none, output is searched for the usual forms.
  Path metrics_file;              // May hold wildcards. If empty, metrics come from the output.
  Path weights;  // If empty, whatever the script writes that is named like weights.
  Holds holds = Holds::kUnstated;
  Saves saves = Saves::kUnstated;
  bool wandb = false;
  bool fork = true;
};

}  // namespace rung
