#include "scheduler/setup/frozen_code.h"

#include <algorithm>
#include <array>
#include <deque>

#include "base/secrets.h"
#include "scheduler/setup/code_files.h"
#include "scheduler/setup/file_kinds.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr int kMostEntriesSeen = 20'000;
constexpr int kMostEntriesOfAFolder = 2'000;  // One with more holds data.
constexpr int kMostFrozenFiles = 3'000;
constexpr std::uint64_t kLargestSettingsFile = 256 << 10;
constexpr std::uint64_t kLargestSourceFile = 8 << 20;
constexpr std::uint64_t kLargestProgram = 256 << 20;

constexpr std::array kFoldersWithoutCode = {
    "__pycache__", "site-packages", "node_modules",   "cache", "outputs", "output",     "multirun",
    "runs",        "wandb",         "lightning_logs", "logs",  "results", "checkpoints"};
// These often hold a loader's code, but JSON in them is data.
constexpr std::array kDataFolders = {"data", "dataset", "datasets"};

bool is_one_of(const auto& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool may_hold_code(const Path& folder) {
  const std::string name = folder.filename();
  const auto has = [&](const char* entry) {
    std::error_code unreadable;
    return fs::exists(folder / entry, unreadable);
  };
  return !name.starts_with('.') && !is_one_of(kFoldersWithoutCode, name) && !has("pyvenv.cfg") &&
         !has("conda-meta") && !has("catalog.db");
}

void freeze_file(const Path& file, const Path& root, std::uint64_t largest) {
  std::error_code error;
  if (fs::file_size(file, error) > largest) return;  // Also if it has gone.
  const Path copy = root / file.relative_path();
  Disk().make_folder(copy.parent_path());
  fs::copy_file(file, copy, fs::copy_options::skip_existing, error);
  if (error && error != std::errc::permission_denied &&
      error != std::errc::no_such_file_or_directory)
    throw_file_error("write", copy, error.value());
}

}  // namespace

void freeze_code(const SweepFolder& folder, const SweepSpec& spec, const Path& workdir) {
  const Path root = folder.frozen_code();
  Disk().remove(root);
  Disk().remove(folder.own_python());  // A run that was killed may have been of another version.
  if (!spec.program.is_users_code()) return;
  // A copy keeps its file's mode, but not the protection of the folders that the file lay in. The
  // same goes for the folders that scripts run in.
  make_private_folder(folder.scratch());
  for (const Path& file : find_code(spec.program.words(), workdir))
    freeze_file(file, root, kLargestProgram);

  struct Place {
    Path folder;
    bool holds_data;
  };
  int seen = 0, frozen = 0;
  // Only a script runs in a folder of its own, where its settings can be the frozen ones.
  for (std::deque<Place> pending = {{workdir, false}}; !pending.empty(); pending.pop_front()) {
    const Place& place = pending.front();
    std::error_code unreadable, broken;
    int entries = 0;
    for (fs::directory_iterator entry(place.folder, unreadable), end;
         !unreadable && entry != end && ++entries <= kMostEntriesOfAFolder;
         entry.increment(unreadable)) {
      if (++seen > kMostEntriesSeen || frozen == kMostFrozenFiles) return;
      const Path& path = entry->path();
      const bool is_source = is_source_file(path);
      if (entry->is_directory(broken)) {
        if (!entry->is_symlink(broken) && may_hold_code(path))
          pending.push_back({path, place.holds_data || is_one_of(kDataFolders, path.filename())});
      } else if (is_source ||
                 (spec.program.script() &&
                  (is_settings_file(path) || (path.extension() == ".json" && !place.holds_data)))) {
        freeze_file(path, root, is_source ? kLargestSourceFile : kLargestSettingsFile);
        ++frozen;
      }
    }
  }
}

}  // namespace rung
