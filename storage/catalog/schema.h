#pragma once

#include "storage/catalog/database.h"

namespace rung {

// The format that this version writes, kept in SQLite's user_version. Look-ups read every format
// from 1 as it is, so whatever a later one adds is either an index or read by the writer alone.
inline constexpr int kCatalogFormat = 2;

// Makes the tables of an empty database. Needs an open transaction.
void create_schema(Database& database);

// Brings an older catalog to kCatalogFormat. Needs an open transaction, so that a crash at any step
// leaves the old format whole.
void migrate(Database& database);

// Throws Error, having changed nothing, unless this is a catalog of a format that rung can open.
void require_known_format(const Database& database, const Path& path);

}  // namespace rung
