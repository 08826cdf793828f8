#include "worker/transport/written_files.h"

#include "base/clock.h"
#include "base/console.h"
#include "base/secrets.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

constexpr double kPauseOverWork = 20;

}  // namespace

WrittenFiles::~WrittenFiles() {
  try {
    const std::vector<std::string> unsent = files_.names();
    if (unsent.empty()) return;
    const Path folder = refuge_ / ("rung-unsent-" + random_token().substr(0, 8));
    make_private_folder(folder);
    for (const std::string& name : unsent) {
      Disk().make_folder((folder / name).parent_path());
      Disk().rename(files_.folder() / name, folder / name);
    }
    tell_user(
        fmt::format("rung: files that trials wrote beside their code did not reach the scheduler; "
                    "they are in {}",
                    folder.string()));
  } catch (const std::exception& error) {
    tell_user(
        fmt::format("rung: files that trials wrote beside their code are lost: {}", error.what()));
  }
}

void WrittenFiles::deliver(FileClient& file_server, AttemptId attempt) {
  const std::lock_guard lock(mutex_);
  deliver_locked(file_server, attempt);
}

void WrittenFiles::deliver_if_due(FileClient& file_server, AttemptId attempt) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && monotonic_seconds() >= due_) deliver_locked(file_server, attempt);
}

void WrittenFiles::deliver_locked(FileClient& file_server, AttemptId attempt) {
  const double began = monotonic_seconds();
  try {
    files_.deliver(file_server, place_of(v1::Place::WRITTEN, {attempt}));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the files stay listed.
  }
  due_ = began + kPauseOverWork * (monotonic_seconds() - began);
}

}  // namespace rung
