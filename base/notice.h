#pragma once

#include <cstdint>
#include <string>

namespace rung {

// Something that a command tells whoever started it. docs/reference/output.md lists the kinds.
struct Notice {
  enum class Kind {
    kNote,
    kProgress,
    kCreated,
    kStarted,
    kTrialFailed,
    kTrialEnded,
    kStopping,
    kError
  };

  // Most are plain notes, so text converts.
  Notice(std::string words, Kind of_kind = Kind::kNote)  // NOLINT(google-explicit-constructor)
      : text(std::move(words)), kind(of_kind) {}

  std::string text;  // For a person. Empty if only programs need to know.
  Kind kind;
  std::string folder;      // With kCreated.
  std::int64_t trial = 0;  // With kTrialFailed and kTrialEnded.
  std::string error;       // With kTrialFailed.
};

// From now on each notice is a line of JSON. Call it before any thread starts.
void write_notices_as_json();
bool are_notices_json();

// Writes it on standard error, as tell_user does a line.
void announce(const Notice& notice);

}  // namespace rung
