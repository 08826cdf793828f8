#include "worker/ranks/rank_log.h"

#include <fcntl.h>

#include "base/errors.h"

namespace rung {
namespace {

constexpr std::size_t kTailBytes = 4 << 10;
constexpr std::size_t kRecentBytes = 256 << 10;

}  // namespace

void RankLog::switch_to(const Path& path) {
  if (path == path_) return;
  const std::string earlier = std::exchange(recent_, {});
  const bool first = std::exchange(path_, path).empty();
  file_.close();
  if (first && !earlier.empty()) append(earlier);
}

void RankLog::append(std::string_view bytes) {
  recent_ += bytes;
  if (recent_.size() > 2 * kRecentBytes) recent_.erase(0, recent_.size() - kRecentBytes);
  if (path_.empty()) return;
  try {
    if (!file_) file_ = open_file(path_, O_WRONLY | O_CREAT | O_APPEND);
    write_all(file_, bytes, path_);
  } catch (const Error&) {
    file_.close();  // The next checkpoint will find out what is wrong with the disk.
  }
}

std::string RankLog::tail() const {
  if (recent_.size() <= kTailBytes) return recent_;
  const std::string tail = recent_.substr(recent_.size() - kTailBytes);
  const std::size_t line = tail.find('\n') + 1;
  return line < tail.size() ? tail.substr(line) : tail;
}

}  // namespace rung
