#pragma once

#include "storage/catalog/catalog_writer.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

// One way in which a sweep folder and its catalog disagree.
struct Finding {
  enum class Kind { kMissing, kDamaged, kStray, kUnreadable };
  Kind kind;
  Path path;
  TrialId trial = -1;                      // Or -1 for what belongs to no trial.
  std::optional<CheckpointId> checkpoint;  // The catalogued checkpoint that this makes unusable.
};

template <>
inline constexpr auto kNamesOf<Finding::Kind> =
    std::to_array<std::string_view>({"missing", "damaged", "stray", "unreadable"});

struct Audit {
  std::int64_t checkpoints = 0;
  std::uint64_t bytes = 0;
  std::vector<Finding> findings;

  std::int64_t unreadable() const;
};

// Reads every checkpoint. While the sweep runs, only catalogued checkpoints are judged: the rest of
// the folder is in motion.
Audit audit_sweep(const Catalog& catalog, const SweepFolder& folder, bool running);

// Drops unusable checkpoints from the catalog, and rewrites config.json and best.pt. Half-written
// and replaced checkpoints are deleted; all else that is out of place moves to `lost+found`. What
// could not be read is left alone.
Cleanup repair_sweep(CatalogWriter& catalog, const SweepFolder& folder,
                     const std::vector<Finding>& findings);

}  // namespace rung
