#pragma once

#include <string>

#include "base/files.h"

namespace rung {

// Where a rank's output goes: the log file of whichever attempt it is running. A log that cannot be
// written never fails a trial.
class RankLog {
 public:
  // What the rank printed before its first attempt goes to that attempt. The file is made only if
  // there is something to put in it.
  void switch_to(const Path& path);
  void append(std::string_view bytes);
  // The last lines of the current attempt, up to 4 KiB.
  std::string tail() const;

 private:
  Path path_;
  Descriptor file_;
  std::string recent_;
};

}  // namespace rung
