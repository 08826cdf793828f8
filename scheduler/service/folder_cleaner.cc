#include "scheduler/service/folder_cleaner.h"

#include "storage/catalog/pruning.h"

namespace rung {

FolderCleaner::FolderCleaner(EventLoop& loop, const CheckpointStore& store, Listener on_notice,
                             Listener on_fault)
    : loop_(loop),
      store_(store),
      on_notice_(std::move(on_notice)),
      on_fault_(std::move(on_fault)),
      mailbox_(loop) {}

void FolderCleaner::clean(std::vector<TrialContents> folders) {
  if (folders.empty()) return;
  if (!thread_) thread_.emplace();
  thread_->post([this, folders = std::move(folders)] {
    for (const TrialContents& contents : folders) {
      const TrialId trial = contents.trial();
      try {
        const Cleanup cleanup = store_.match_catalog(contents);
        if (cleanup.rescued.empty() && cleanup.errors.empty()) continue;
        mailbox_.post([this, trial, cleanup] { on_cleanup(trial, cleanup); });
      } catch (const std::exception& error) {
        mailbox_.post([this, trial, why = std::string(error.what())] {
          leftovers_.insert(trial);
          on_fault_(why);
        });
      }
    }
  });
}

void FolderCleaner::finish() {
  thread_.reset();
  loop_.run_once(0);
}

void FolderCleaner::on_cleanup(TrialId trial, Cleanup cleanup) {
  if (!cleanup.errors.empty()) {
    leftovers_.insert(trial);
    cleanup.errors.resize(warned_of_.insert(trial).second ? 1 : 0);
  }
  for (const std::string& line : describe(cleanup)) on_notice_(line);
}

}  // namespace rung
