#include "storage/catalog/recovery.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "base/text.h"
#include "storage/catalog/pruning.h"

namespace rung {
namespace {

// Of one width, so that each overwrites the last.
std::string stamp_text(const SweepProgress& progress) {
  return fmt::format("{:020.6f} {:019}\n", progress.updated, progress.epochs);
}

std::string stamp_in(const Path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line + '\n';
}

class FolderRecovery {
 public:
  FolderRecovery(CatalogWriter& catalog, const SweepFolder& folder)
      : catalog_(catalog), folder_(folder), store_(folder, disk_) {}

  Recovery run() && {
    const std::vector<TrialRecord> trials = catalog_.trials();
    for (const Path& entry : list_folder(folder_.trials())) {
      const TrialId id = std::strtoll(entry.filename().c_str(), nullptr, 10);
      if (id < 0 || entry != folder_.trial(id)) continue;
      if (id < std::ssize(trials)) {
        check_trial(trials[id]);
      } else {
        ++unknown_trials_;
        unknown_checkpoints_ +=
            std::ranges::count_if(list_folder(folder_.checkpoints(id)),
                                  [](const Path& path) { return path.extension() != ".partial"; });
        store_.move_to_lost_and_found(entry);
      }
    }
    if (unknown_trials_ + unknown_checkpoints_ > 0) {
      drop_absent();
      explain();
    }
    return std::move(recovery_);
  }

 private:
  void check_trial(const TrialRecord& trial) {
    const TrialContents known =
        contents_of(trial, holdings_of(catalog_, trial.id), catalog_.ranker());
    std::vector<CheckpointId> absent = known.kept;
    bool untidy = false;
    std::vector<Path> unknown;
    for (const Path& entry : list_folder(folder_.checkpoints(trial.id))) {
      const auto id = folder_.identify(trial.id, entry);
      if (!id || (entry == folder_.checkpoint(*id) && std::erase(absent, *id) > 0)) continue;
      untidy = true;
      if (entry == folder_.staging(*id)) {
        disk_.remove(entry);  // Its name may be given out again.
      } else if (!known.has_heard_of(*id)) {
        unknown.push_back(entry);
      }
    }
    unknown_checkpoints_ += std::ssize(unknown);
    if (!unknown.empty()) unknown.push_back(folder_.best_weights(trial.id));
    for (const Path& log : list_folder(folder_.logs(trial.id))) {
      const std::string name = log.filename();
      if (name.starts_with("attempt-") &&
          std::strtol(&name[name.find('-') + 1], nullptr, 10) > trial.attempts) {
        unknown.push_back(log);
      }
    }
    for (const Path& path : unknown) store_.move_to_lost_and_found(path);
    absent_.insert(absent_.end(), absent.begin(), absent.end());
    if (untidy) recovery_.untidy.push_back(trial.id);
  }

  // The lost commits replaced these checkpoints. If no commit was lost, a missing checkpoint is
  // left
  // for `rung verify` to report.
  void drop_absent() {
    for (const CheckpointId& id : absent_) {
      store_.move_to_lost_and_found(folder_.best_weights(id.attempt.trial));
      catalog_.lose_checkpoint(id);
      recovery_.untidy.push_back(id.attempt.trial);
    }
  }

  void explain() {
    recovery_.notices.push_back(fmt::format(
        "the catalog is behind the sweep folder, as happens when catalog.db-wal is lost or damaged "
        "after a crash. It does not know {} and {} that the folder holds. Nothing was deleted: "
        "they are now in {}, and that work will be done again.",
        counted(unknown_trials_, "trial"), counted(unknown_checkpoints_, "checkpoint"),
        folder_.lost_and_found().string()));
  }

  CatalogWriter& catalog_;
  const SweepFolder& folder_;
  Disk disk_;
  CheckpointStore store_;
  Recovery recovery_;
  std::vector<CheckpointId> absent_;
  std::int64_t unknown_trials_ = 0;
  std::int64_t unknown_checkpoints_ = 0;
};

}  // namespace

bool CommitStamp::matches(const SweepProgress& progress) const {
  return stamp_in(path_) == stamp_text(progress);
}

void CommitStamp::set(const SweepProgress& progress) {
  if (!file_) file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const std::string text = stamp_text(progress);
  if (::pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text)) clear();
}

void CommitStamp::clear() {
  file_.close();
  ::unlink(path_.c_str());
}

Recovery recover_folder(CatalogWriter& catalog, const SweepFolder& folder) {
  return FolderRecovery(catalog, folder).run();
}

std::optional<std::string> rollback_warning(const Catalog& catalog, const SweepFolder& folder) {
  // In this order, a running sweep cannot seem to be ahead of its own catalog.
  const std::string stamp = stamp_in(folder.runtime() / "last-commit");
  const TrialId next = catalog.trial_count();
  std::error_code unreadable;
  const bool ahead = std::filesystem::exists(folder.trial(next), unreadable);
  const std::int64_t epochs = std::strtoll(&stamp[stamp.find(' ') + 1], nullptr, 10);
  if (epochs <= catalog.progress().epochs && !(ahead && catalog.trial_count() == next)) {
    return std::nullopt;
  }
  return "the catalog is behind the sweep folder, which may hold better weights. If catalog.db-wal "
         "was left out of a copy, put it back; `rung verify` lists what the catalog does not know.";
}

}  // namespace rung
