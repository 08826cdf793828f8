#pragma once

#include "base/files.h"

// What a file in the user's project is, by its name.

namespace rung {

bool is_source_file(const Path& file);
// Not JSON, which as often holds data or a key.
bool is_settings_file(const Path& file);

// Whether `name`, a path from `workdir`, is hidden or named as secrets are. Unless it is source, it
// also counts if its owner has closed it to those who can read its folder.
bool looks_private(const Path& workdir, const Path& name);

}  // namespace rung
