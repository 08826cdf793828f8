#include "worker/script/private_folder.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/errors.h"
#include "base/random.h"
#include "storage/checkpoints/disk.h"
#include "worker/script/saved_files.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr int kLevelsAbove = 3;
constexpr std::size_t kMostNeighbours = 5000;
constexpr int kDeepestRebuilt = 3;
constexpr std::int64_t kMostEntriesOfARebuiltFolder = 100;
constexpr std::int64_t kMostEntriesRebuilt = 1000;
constexpr std::uint64_t kLargestSmallFile = 256 << 10;
constexpr std::uint64_t kMostSmallBytes = 4 << 20;
constexpr std::uint64_t kMostModelBytes = 1 << 30;

constexpr std::array kOutputFolders = {"outputs", "output", "multirun",
                                       "runs",    "wandb",  "lightning_logs"};
// Shared on purpose: a data set that one trial downloads should serve the next.
constexpr std::array kSharedFolders = {"data",        "dataset", "datasets",    "cache",
                                       "__pycache__", "venv",    "node_modules"};
constexpr std::array kSourceEndings = {".py", ".pyc", ".ipynb", ".md", ".so"};

bool is_among(const auto& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// The highest folder that is mirrored.
Path top_above(const Path& workdir) {
  Path top = workdir;
  for (int level = 0; level < kLevelsAbove; ++level) top = top.parent_path();
  return top;
}

Path mirror_of(const Path& folder, const Path& scratch, const Path& workdir) {
  const std::string name = fmt::format("{:016x}", mix_seed(0, workdir.string()));
  return (scratch / name / folder.lexically_relative(top_above(workdir))).lexically_normal();
}

std::int64_t count_up_to(const Path& folder, std::int64_t most) {
  std::int64_t count = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end && count < most;
       entry.increment(error))
    ++count;
  return error ? most : count;
}

}  // namespace

Path PrivateFolder::locate(const Path& scratch, const Path& workdir, const std::string& name) {
  return mirror_of(workdir.parent_path(), scratch, workdir) / name;
}

void PrivateFolder::mirror_surroundings(const Path& scratch, const Path& workdir) {
  Disk().make_folder(mirror_of(workdir.parent_path(), scratch, workdir));
  for (Path folder = workdir; folder != top_above(workdir);) {
    folder = folder.parent_path();
    const Path mirror = mirror_of(folder, scratch, workdir);
    std::error_code unreadable, taken;
    std::size_t count = 0;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
      if (++count > kMostNeighbours) break;
      fs::create_symlink(entry.path(), mirror / entry.path().filename(), taken);
    }
  }
}

PrivateFolder::PrivateFolder(Path path, Rules rules)
    : path_(std::move(path)),
      rules_(std::move(rules)),
      entries_left_(kMostEntriesRebuilt),
      small_bytes_left_(kMostSmallBytes),
      model_bytes_left_(kMostModelBytes) {
  Disk().remove(path_);
  Disk().make_folder(path_);
  mirror("", 0);
}

bool PrivateFolder::leads_to_a_rule(const Path& relative) const {
  return std::ranges::any_of(
      std::array{&rules_.fresh, &rules_.copied, &rules_.inputs}, [&](const auto* paths) {
        return std::ranges::any_of(*paths,
                                   [&](const Path& path) { return is_within(path, relative); });
      });
}

bool PrivateFolder::should_copy(const Path& relative, std::uint64_t size) {
  if (rules_.copied.contains(relative)) return true;
  if (rules_.inputs.contains(relative) || is_among(kSourceEndings, relative.extension()))
    return false;
  const bool likely_output = looks_like_saved_model(relative) || relative.extension() == ".log";
  std::uint64_t& left = likely_output ? model_bytes_left_ : small_bytes_left_;
  if (size > left || (!likely_output && size > kLargestSmallFile)) return false;
  left -= size;
  return true;
}

void PrivateFolder::mirror(const Path& relative, int depth) {
  const bool of_outputs = depth > 0 && is_among(kOutputFolders, *relative.begin());
  std::vector<fs::directory_entry> entries(fs::directory_iterator(rules_.workdir / relative), {});
  // Files first, so that the limits go to those nearest the script.
  std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) {
    std::error_code broken;
    return std::pair(entry.is_directory(broken), entry.path());
  });
  for (const fs::directory_entry& entry : entries) {
    const Path name = relative / entry.path().filename();
    if (entry.path() == rules_.sweep || (of_outputs && !leads_to_a_rule(name))) continue;
    mirror_entry(entry, name, depth);
  }
}

void PrivateFolder::mirror_entry(const fs::directory_entry& entry, const Path& relative,
                                 int depth) {
  const Path own = path_ / relative;
  const std::string name = relative.filename();
  std::error_code broken;
  if (entry.is_directory(broken)) {
    const bool shared =
        name.starts_with('.') || is_among(kSharedFolders, name) || entry.is_symlink();
    const std::int64_t room = std::min(kMostEntriesOfARebuiltFolder, entries_left_);
    const bool needed = leads_to_a_rule(relative) || (depth == 0 && is_among(kOutputFolders, name));
    const std::int64_t size = needed                               ? 0
                              : shared || depth >= kDeepestRebuilt ? room
                                                                   : count_up_to(entry, room);
    if (needed || size < room) {
      entries_left_ -= size;
      Disk().make_folder(made_.emplace_back(own));
      if (!rules_.fresh.contains(relative)) mirror(relative, depth + 1);
      return;
    }
  } else if (rules_.fresh.contains(relative)) {
    return;
  } else if (entry.is_regular_file(broken)) {
    const auto modified = entry.last_write_time();
    if (::access(entry.path().c_str(), R_OK) == 0 && should_copy(relative, entry.file_size())) {
      clone_file(entry, made_.emplace_back(own));
      fs::last_write_time(own, modified);
      copies_[own] = fs::last_write_time(own);
      return;
    }
    if (!is_among(kSourceEndings, relative.extension())) linked_files_[entry] = modified;
  }
  fs::create_symlink(entry, made_.emplace_back(own));
}

void PrivateFolder::overlay(const Path& source) const {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(source, absent)) {
    const Path own = path_ / entry.path().lexically_relative(source);
    if (!entry.is_directory() || fs::is_symlink(own)) fs::remove(own);
    if (entry.is_symlink()) {
      fs::copy_symlink(entry, own);
    } else if (entry.is_directory()) {
      Disk().make_folder(own);
    } else if (entry.is_regular_file()) {
      clone_file(entry, own);
    }
  }
}

std::vector<Path> PrivateFolder::written_through() const {
  std::vector<Path> changed;
  for (const auto& [path, modified] : linked_files_) {
    std::error_code gone;
    if (fs::last_write_time(path, gone) != modified && !gone) changed.push_back(path);
  }
  return changed;
}

void PrivateFolder::keep_outputs(const Path& target) const {
  std::error_code in_use;
  fs::remove_all(path_ / "__pycache__", in_use);
  for (const Path& path : std::views::reverse(made_)) {
    if (fs::is_directory(fs::symlink_status(path, in_use)))
      fs::remove_all(path / "__pycache__", in_use);
    const auto copy = copies_.find(path);
    const bool untouched = copy != copies_.end()
                               ? fs::last_write_time(path, in_use) == copy->second
                               : !fs::is_regular_file(fs::symlink_status(path, in_use));
    if (untouched) fs::remove(path, in_use);
  }
  Disk disk;
  disk.remove(target);
  if (!fs::remove(path_, in_use)) disk.rename(path_, target);
}

}  // namespace rung
