#pragma once

#include "storage/catalog/database.h"

namespace rung {

// The format that this version writes, kept in SQLite's user_version.
inline constexpr int kCatalogFormat = 1;

// Makes the tables of an empty database.
void create_schema(Database& database);

// Throws Error, having changed nothing, unless this is a catalog of a format that rung can open.
void require_known_format(const Database& database, const Path& path);

}  // namespace rung
