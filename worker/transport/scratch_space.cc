#include "worker/transport/scratch_space.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {
namespace {

constexpr std::string_view kScratchPrefix = "rung-worker-";
// Locked while its worker lives. It is empty until then.
constexpr const char* kLockFile = "lock";

void remove_if_possible(const Path& folder) {
  try {
    Disk().remove(folder);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next worker tries again.
  }
}

bool is_abandoned(const Path& folder) {
  if (!folder.filename().string().starts_with(kScratchPrefix)) return false;
  const Descriptor lock(::open((folder / kLockFile).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  return lock && ::fstat(lock.get(), &status) == 0 && status.st_uid == ::geteuid() &&
         status.st_size > 0 && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace

ScratchSpace::ScratchSpace(const Path& parent) {
  Disk().make_folder(parent);
  for (const Path& entry : list_folder(parent)) {
    if (is_abandoned(entry)) remove_if_possible(entry);
  }
  std::string pattern =
      std::filesystem::canonical(parent) / fmt::format("{}XXXXXX", kScratchPrefix);
  if (::mkdtemp(pattern.data()) == nullptr) throw_file_error("write in", parent, errno);
  path_ = pattern;
  lock_ = open_file(path_ / kLockFile, O_RDWR | O_CREAT);
  if (::flock(lock_.get(), LOCK_EX) == 0) write_all(lock_, "held\n", path_ / kLockFile);
}

ScratchSpace::~ScratchSpace() { remove_if_possible(path_); }

}  // namespace rung
