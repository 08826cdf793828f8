#pragma once

#include "scheduler/launch/launcher.h"
#include "storage/catalog/catalog_writer.h"

namespace rung {

struct ReopenOptions {
  std::optional<std::int64_t> trials;
  bool retry_failed = false;
  std::optional<Path> workdir;
  std::vector<std::string> overrides;  // Each KEY=VALUE, for keys that leave results comparable.
  WorkerSupply workers;
};

// Makes an existing sweep ready to run again, and returns its spec. The changes wait in `catalog`
// for its next commit. Throws InputError if they are not allowed, if the sweep's code cannot be
// found, or if its data has changed.
SweepSpec reopen_sweep(const SweepFolder& folder, CatalogWriter& catalog,
                       const ReopenOptions& options);

// Throws InputError if `rung set` must not make these changes.
void check_live_change(const SweepFolder& folder, const Catalog& catalog,
                       const std::vector<std::string>& assignments);

// Where the sweep's code and data are now. Throws InputError if that is not known.
Path find_workdir(const SweepFolder& folder, const SweepSettings& settings,
                  const std::optional<Path>& given);
// Throws InputError if a data file is missing from the settings' workdir, or has changed.
void require_same_data(const SweepSettings& settings);

// Whether the folder's sweep.yaml, which is only a record, differs from the catalog.
bool sweep_file_was_edited(const SweepFolder& folder, const Catalog& catalog);

}  // namespace rung
