#pragma once

#include "storage/catalog/catalog_writer.h"

// A catalog can fall behind its folder: its write-ahead log is lost or damaged after a crash, or an
// older copy of it is put back. Going on from there would reuse the names of what it has forgotten.

namespace rung {

// A note beside the catalog of its latest commit. While the two agree, the folder need not be read
// to know that the catalog is whole. The note is never synced: losing it only costs that reading.
class CommitStamp {
 public:
  explicit CommitStamp(const SweepFolder& folder) : path_(folder.runtime() / "last-commit") {}

  bool matches(const SweepProgress& progress) const;
  // Call it after a commit, and before acting on it.
  void set(const SweepProgress& progress);
  // Has the next run read the whole folder.
  void clear();

 private:
  Path path_;
  Descriptor file_;
};

struct Recovery {
  std::vector<TrialId> untidy;       // Trials whose folders hold more, or less, than they should.
  std::vector<std::string> notices;  // What was found, for the user.
};

// Moves to lost+found/ every trial and attempt that the catalog does not know, and drops from the
// catalog the checkpoints that went meanwhile. Those changes wait for its next commit.
Recovery recover_folder(CatalogWriter& catalog, const SweepFolder& folder);

// A warning for look-ups, if a glance shows that the catalog is behind.
std::optional<std::string> rollback_warning(const Catalog& catalog, const SweepFolder& folder);

}  // namespace rung
