#include "storage/catalog/sweep_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/machine.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

Path lock_path(const SweepFolder& folder) { return folder.runtime() / "lock"; }

}  // namespace

// Open file description locks work over NFS, and can be tested without being taken.
SweepLock::SweepLock(const SweepFolder& folder) {
  const Path path = lock_path(folder);
  Disk().make_folder(folder.runtime());
  file_ = open_file(path, O_RDWR | O_CREAT);
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (::fcntl(file_.get(), F_OFD_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) throw_file_error("lock", path, errno);
    const std::string holder = read_file(path, 1024);
    throw Error(
        "{} is in use: another rung ({}) is already running there. Wait for it, or stop it.",
        folder.root().string(), holder.substr(0, holder.find('\n')));
  }
  // Only a courtesy, so a full disk must not keep `rung prune` from taking the lock.
  const std::string holder = fmt::format("process {} on {}\n", ::getpid(), host_name());
  std::ignore = ::write(file_.get(), holder.data(), holder.size());
}

bool SweepLock::is_held(const SweepFolder& folder) {
  const Descriptor file(::open(lock_path(folder).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace rung
