#include "storage/catalog/audit.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "storage/catalog/pruning.h"
#include "storage/catalog/status.h"

namespace rung {
namespace {

Finding::Kind kind_of(const FileFault& fault) {
  return fault.kind == FileFault::Kind::kMissing ? Finding::Kind::kMissing
                                                 : Finding::Kind::kDamaged;
}

class Auditor {
 public:
  Auditor(const Catalog& catalog, const SweepFolder& folder) : catalog_(catalog), folder_(folder) {}

  Audit audit(bool running) {
    std::set<Path> trial_folders;
    for (const TrialRecord& trial : catalog_.trials()) {
      trial_folders.insert(folder_.trial(trial.id));
      const std::vector<CheckpointRecord> checkpoints = catalog_.checkpoints(trial.id);
      for (const CheckpointRecord& checkpoint : checkpoints) check_checkpoint(checkpoint);
      if (running) continue;
      check_config(trial);
      check_best_weights(trial.id, checkpoints);
      find_strays(trial.id, checkpoints);
    }
    for (const Path& entry : list_folder(folder_.trials())) {
      if (!running && !trial_folders.contains(entry)) add(Finding::Kind::kStray, entry, -1);
    }
    return std::move(audit_);
  }

 private:
  void add(Finding::Kind kind, const Path& path, TrialId trial) {
    audit_.findings.push_back({kind, path, trial});
  }

  std::optional<FileFault> judge(const Path& folder, const FileRecord& file, TrialId trial) {
    try {
      return find_fault(folder, {file});
    } catch (const UnreadableFile&) {
      add(Finding::Kind::kUnreadable, folder / file.name, trial);
      return std::nullopt;
    }
  }

  void check_checkpoint(const CheckpointRecord& checkpoint) {
    const CheckpointId id = checkpoint.id;
    ++audit_.checkpoints;
    audit_.bytes += checkpoint.bytes();
    for (const FileRecord& file : checkpoint.files) {
      const auto fault = judge(folder_.checkpoint(id), file, id.attempt.trial);
      // A running sweep may have replaced it since it was looked up.
      if (fault && catalog_.has_checkpoint(id)) {
        audit_.findings.push_back({kind_of(*fault), fault->path, id.attempt.trial, id});
      }
    }
  }

  void check_config(const TrialRecord& trial) {
    const Path path = folder_.config(trial.id);
    if (!std::filesystem::exists(path)) {
      if (trial.epochs > catalog_.origin(trial.id).epoch)
        add(Finding::Kind::kMissing, path, trial.id);
    } else if (read_file(path) != config_file_text(catalog_.config(trial.id))) {
      add(Finding::Kind::kDamaged, path, trial.id);
    }
  }

  void check_best_weights(TrialId trial, const std::vector<CheckpointRecord>& checkpoints) {
    const Path path = folder_.best_weights(trial);
    const CheckpointRecord* best = catalog_.ranker().best_of(checkpoints);
    if (best == nullptr || best->weights() == nullptr) {
      if (std::filesystem::exists(path)) add(Finding::Kind::kStray, path, trial);
      return;
    }
    FileRecord expected = *best->weights();
    expected.name = path.filename();
    if (const auto fault = judge(path.parent_path(), expected, trial)) {
      add(kind_of(*fault), path, trial);
    }
  }

  void find_strays(TrialId trial, const std::vector<CheckpointRecord>& checkpoints) {
    std::set<Path> known = {folder_.config(trial), folder_.best_weights(trial),
                            folder_.checkpoints(trial), folder_.logs(trial), folder_.output(trial)};
    for (const CheckpointRecord& checkpoint : checkpoints) {
      for (const FileRecord& file : checkpoint.files) {
        Path path = folder_.checkpoint(checkpoint.id) / file.name;
        while (known.insert(path).second) path = path.parent_path();
      }
    }
    std::vector<Path> unvisited = list_folder(folder_.trial(trial));
    while (!unvisited.empty()) {
      const Path path = std::move(unvisited.back());
      unvisited.pop_back();
      if (!known.contains(path)) {
        add(Finding::Kind::kStray, path, trial);
      } else if (path != folder_.logs(trial) && path != folder_.output(trial) &&
                 std::filesystem::is_directory(path)) {
        std::ranges::move(list_folder(path), std::back_inserter(unvisited));
      }
    }
  }

  const Catalog& catalog_;
  const SweepFolder& folder_;
  Audit audit_;
};

}  // namespace

std::int64_t Audit::unreadable() const {
  return std::ranges::count(findings, Finding::Kind::kUnreadable, &Finding::kind);
}

Audit audit_sweep(const Catalog& catalog, const SweepFolder& folder, bool running) {
  return Auditor(catalog, folder).audit(running);
}

Cleanup repair_sweep(CatalogWriter& catalog, const SweepFolder& folder,
                     const std::vector<Finding>& findings) {
  for (const Finding& finding : findings) {
    if (finding.checkpoint) catalog.lose_checkpoint(*finding.checkpoint);
  }
  catalog.commit();

  Disk disk;
  const CheckpointStore store(folder, disk);
  std::set<TrialId> trials;
  for (const Finding& finding : findings) {
    if (finding.kind == Finding::Kind::kUnreadable) continue;
    if (finding.trial >= 0) trials.insert(finding.trial);
    const auto leftover = folder.identify(finding.trial, finding.path);
    // The store knows which of the catalog's own attempts' leftovers may be deleted.
    const bool settled = leftover &&
                         finding.path.parent_path() == folder.checkpoints(finding.trial) &&
                         leftover->attempt.number <= catalog.trial(finding.trial).attempts;
    if (finding.checkpoint) {
      store.move_to_lost_and_found(folder.checkpoint(*finding.checkpoint));
    } else if (!settled) {
      store.move_to_lost_and_found(finding.path);
    }
  }
  Cleanup all;
  for (const TrialId id : trials) {
    store.create_trial(id, config_file_text(catalog.config(id)));
    TrialRecord trial = catalog.trial(id);
    trial.state = present_state(trial, false);
    const Cleanup cleanup =
        store.match_catalog(contents_of(trial, holdings_of(catalog, id), catalog.ranker()));
    all.rescued.insert(all.rescued.end(), cleanup.rescued.begin(), cleanup.rescued.end());
    all.errors.insert(all.errors.end(), cleanup.errors.begin(), cleanup.errors.end());
  }
  return all;
}

}  // namespace rung
