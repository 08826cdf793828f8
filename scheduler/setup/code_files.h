#pragma once

#include <set>

#include "storage/checkpoints/checksum.h"

namespace rung {

// The user's own code behind a command: the scripts and programs in `workdir` that it names, and
// the modules beside them that Python scripts import, however indirectly. Sorted by name.
std::set<Path> find_code(const std::vector<std::string>& command, const Path& workdir);
// What those files hold now.
std::vector<FileRecord> record_code(const std::vector<std::string>& command, const Path& workdir);

// A warning that names the files of `before` which now differ, if any does.
std::optional<std::string> code_change_warning(const std::vector<FileRecord>& before,
                                               const std::vector<FileRecord>& now);

}  // namespace rung
