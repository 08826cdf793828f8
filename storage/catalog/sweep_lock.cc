#include "storage/catalog/sweep_lock.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/clock.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/machine.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

Path lock_path(const SweepFolder& folder) { return folder.runtime() / "lock"; }

}  // namespace

// Open file description locks work over NFS, and can be tested without being taken.
SweepLock::SweepLock(const SweepFolder& folder, double seconds_to_wait) {
  const Path path = lock_path(folder);
  Disk().make_folder(folder.runtime());
  file_ = open_file(path, O_RDWR | O_CREAT);
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  const double give_up_at = monotonic_seconds() + seconds_to_wait;
  while (::fcntl(file_.get(), F_OFD_SETLK, &lock) != 0) {
    if (errno != EAGAIN && errno != EACCES) throw_file_error("lock", path, errno);
    if (monotonic_seconds() < give_up_at) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const std::optional<Holder> other = holder(folder);
    throw SweepInUse(
        "{} is in use: another rung{} is already running there. Wait for it, or stop it.",
        folder.root().string(), other ? fmt::format(" ({})", other->describe()) : "");
  }
  // A full disk must not keep `rung prune` from taking the lock.
  const std::string own = to_text({{"process", ::getpid()}, {"host", host_name()}}) + '\n';
  std::ignore = ::write(file_.get(), own.data(), own.size());
}

std::optional<SweepLock::Holder> SweepLock::holder(const SweepFolder& folder) {
  const std::string text = read_file(lock_path(folder), 1024);
  const Json json = Json::parse(text.substr(0, text.find('\n')), nullptr, false);
  if (!json.is_object()) return std::nullopt;
  return Holder{json.at("process"), json.at("host")};
}

bool SweepLock::is_held(const SweepFolder& folder) {
  const Descriptor file(::open(lock_path(folder).c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace rung
