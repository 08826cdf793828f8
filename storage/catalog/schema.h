#pragma once

#include "storage/catalog/database.h"
#include "storage/checkpoints/layout.h"

namespace rung {

// The only format that this version reads and writes, kept in SQLite's user_version.
inline constexpr int kCatalogFormat = 3;

// Makes the tables of an empty database. Needs an open transaction.
void create_schema(Database& database);

// Brings an older catalog to kCatalogFormat. Needs an open transaction, so that a crash at any step
// leaves the old format whole. Some defaults it reads from other files of the sweep's `folder`.
void migrate(Database& database, const SweepFolder* folder);

// Deletes what only older formats had in a sweep folder. For the holder of the sweep's lock.
void remove_obsolete_files(const SweepFolder& folder);

// Throws Error, having changed nothing, unless this is a catalog of a format that rung can open.
// Returns that format.
int require_known_format(const Database& database, const Path& path);

}  // namespace rung
