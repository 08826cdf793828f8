#pragma once

#include <map>
#include <mutex>

#include "storage/checkpoints/checksum.h"

namespace rung {

// find_fault for a page that asks every second: a checkpoint is read again only if one of its files
// has been touched since. Thread-safe.
class FaultCache {
 public:
  std::optional<FileFault> find_fault(const Path& folder, const std::vector<FileRecord>& files);

 private:
  std::mutex mutex_;
  std::map<std::string, std::optional<FileFault>> verdicts_;  // By the files' fingerprint.
};

}  // namespace rung
