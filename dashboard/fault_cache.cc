#include "dashboard/fault_cache.h"

#include <fmt/format.h>
#include <sys/stat.h>

namespace rung {
namespace {

constexpr std::size_t kMostVerdicts = 4096;

// Every write moves a file's ctime, and no program can set that back.
std::string fingerprint(const Path& folder, const std::vector<FileRecord>& files) {
  std::string text = folder.string();
  for (const FileRecord& file : files) {
    struct stat facts{};
    ::stat((folder / file.name).c_str(), &facts);  // A missing file leaves zeros.
    text += fmt::format(" {} {} {} {}.{}", file.checksum, facts.st_ino, facts.st_size,
                        facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
  }
  return text;
}

}  // namespace

std::optional<FileFault> FaultCache::find_fault(const Path& folder,
                                                const std::vector<FileRecord>& files) {
  const std::string key = fingerprint(folder, files);
  const std::scoped_lock lock(mutex_);
  if (const auto known = verdicts_.find(key); known != verdicts_.end()) return known->second;
  if (verdicts_.size() == kMostVerdicts) verdicts_.clear();
  return verdicts_.emplace(key, rung::find_fault(folder, files)).first->second;
}

}  // namespace rung
