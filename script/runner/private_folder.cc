#include "script/runner/private_folder.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <re2/re2.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/random.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr int kLevelsAbove = 3;
constexpr std::int64_t kMostNeighbours = 5000;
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
constexpr std::array kResultFolders = {"checkpoints", "checkpoint",   "ckpt",    "ckpts",
                                       "models",      "saved_models", "weights", "logs",
                                       "results",     "save",         "out"};
constexpr std::array kNeverWritten = {".pyc", ".ipynb", ".md", ".so"};
constexpr const char* kParent = "parent_folder";
constexpr const char* kElsewhere = "elsewhere";

bool is_among(const auto& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

// The highest folder that is mirrored.
Path top_above(const Path& workdir) {
  Path top = workdir;
  for (int level = 0; level < kLevelsAbove; ++level) top = top.parent_path();
  return top;
}

Path mirror_of(const Path& folder, const Path& scratch, const Path& workdir) {
  const std::string name = fmt::format("{:016x}", mix_seed(0, workdir.string()));
  return (scratch / kMirrorsFolder / name / folder.lexically_relative(top_above(workdir)))
      .lexically_normal();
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

bool is_within(const Path& path, const Path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::vector<std::string> files_below(const Path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(folder));
  }
  std::ranges::sort(names);
  return names;
}

bool looks_like_saved_model(const Path& path) {
  return std::ranges::any_of(kModelEndings,
                             [&](const char* ending) { return path.native().ends_with(ending); });
}

void clone_file(const Path& from, const Path& to) {
  const Descriptor source = open_file(from, O_RDONLY);
  const int mode = static_cast<int>(fs::status(from).permissions() | fs::perms::owner_write);
  Descriptor copy = open_file(to, O_WRONLY | O_CREAT | O_EXCL, mode);
  if (::ioctl(copy.get(), FICLONE, source.get()) == 0) return;
  // fs::copy_file would truncate it first, after which ext4 writes it out as it is closed.
  while (const ssize_t sent = ::sendfile(copy.get(), source.get(), nullptr, kMostModelBytes)) {
    if (sent < 0 && errno != EINTR) throw_file_error("write", to, errno);
  }
  copy.close_after_writing(to);
}

Path PrivateFolder::locate(const Path& scratch, const Path& workdir, const std::string& name) {
  const Path own_name = workdir.has_filename() ? workdir.filename() : "root";
  return mirror_of(workdir.parent_path().parent_path(), scratch, workdir) / name / own_name;
}

void PrivateFolder::mirror_surroundings(const Path& scratch, const Path& workdir) {
  Disk().make_folder(mirror_of(workdir.parent_path().parent_path(), scratch, workdir));
  for (Path folder = workdir.parent_path(); folder != top_above(workdir);) {
    folder = folder.parent_path();
    const Path mirror = mirror_of(folder, scratch, workdir);
    std::error_code unreadable, taken;
    std::int64_t count = 0;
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
  Disk().remove(path_.parent_path());
  Disk().make_folder(path_);
  mirror(rules_.workdir, 0, false);
  if (rules_.workdir.has_filename()) mirror(rules_.workdir.parent_path(), -1, false);
}

Path PrivateFolder::own_path_for(const Path& users) const {
  return (path_ / users.lexically_relative(rules_.workdir)).lexically_normal();
}

Path PrivateFolder::frozen_copy_of(const Path& users) const {
  return SweepFolder(rules_.sweep).frozen_code() / users.relative_path();
}

Path PrivateFolder::stored_name(const Path& own) const {
  if (is_within(own, path_)) return own.lexically_relative(path_);
  return kParent / own.lexically_relative(path_.parent_path());
}

Path PrivateFolder::path_of(const Path& folder, const Path& stored_name) {
  if (*stored_name.begin() != kParent) return folder / stored_name;
  return (folder.parent_path() / stored_name.lexically_relative(kParent)).lexically_normal();
}

std::string PrivateFolder::with_private_output(const std::string& before, const std::string& word,
                                               const Path& folder) {
  static const RE2 names_output(
      R"((?i)(?:^|[-+._])(?:out|output|save|log|logging)s?(?:[-_]?(?:dir|folder|path|file|root|to))?$)");
  static const RE2 may_name_input(
      R"((?i)(?:^|[-+._])(?:ckpt|checkpoint|result|work|exp|experiment|run)s?[-_.]?(?:dir|folder|root)$)");
  const std::size_t start = word.starts_with('/') ? 0 : word.find("=/") + 1;
  const Path path = Path(word.substr(start)).lexically_normal();
  const std::string flag = start > 0                 ? word.substr(0, start - 1)
                           : before.starts_with('-') ? before
                                                     : "";
  if (!path.is_absolute() || is_within(path, "/dev")) return word;
  std::error_code absent;
  const bool has_contents = fs::exists(path, absent) && !fs::is_empty(path, absent);
  if (!RE2::PartialMatch(flag, names_output) &&
      (has_contents || !RE2::PartialMatch(flag, may_name_input)))
    return word;
  const Path own = folder / kElsewhere / path.relative_path();
  Disk().make_folder(fs::is_directory(path, absent) ? own : own.parent_path());
  return word.substr(0, start) + own.string();
}

bool PrivateFolder::leads_to_a_rule(const Path& path) const {
  const auto any_within = [&](const std::set<Path>& paths) {
    return std::ranges::any_of(paths, [&](const Path& other) { return is_within(other, path); });
  };
  return any_within(rules_.fresh) || any_within(rules_.named) || any_within(rules_.inputs);
}

// `depth` is 0 for the entries of the working folder, and -1 for its neighbours.
bool PrivateFolder::should_rebuild(const Entry& folder, int depth) {
  const Path& path = folder.path();
  const std::string name = path.filename();
  // Results are often sent to a larger disk through a link.
  const bool shared = name.starts_with('.') || is_among(kSharedFolders, name) ||
                      (folder.is_symlink() && !is_among(kResultFolders, name));
  const auto lies_below = [&](const Path& other) {
    return other != path && is_within(other, path);
  };
  if (std::ranges::any_of(rules_.fresh, [&](const Path& other) { return is_within(other, path); }))
    return true;
  if (!shared && (std::ranges::any_of(rules_.named, lies_below) ||
                  std::ranges::any_of(rules_.inputs, lies_below)))
    return true;
  if (depth <= 0 && is_among(kOutputFolders, name)) return true;
  if (shared || depth >= kDeepestRebuilt) return false;
  if (depth <= 0 && is_among(kResultFolders, name))
    return count_up_to(path, kMostNeighbours) < kMostNeighbours;
  if (depth < 0 && !rules_.named.contains(path)) return false;
  const std::int64_t room = std::min(kMostEntriesOfARebuiltFolder, entries_left_);
  const std::int64_t size = count_up_to(path, room);
  if (size >= room) return false;
  entries_left_ -= size;
  return true;
}

bool PrivateFolder::should_copy(const Entry& file, int depth) {
  const Path& path = file.path();
  if (rules_.inputs.contains(path) || is_among(kNeverWritten, path.extension()) ||
      ::access(path.c_str(), R_OK) != 0)
    return false;
  // Code looks for its own folder, which through a link would be the user's.
  if (path.extension() == ".py" || path.extension() == ".sh")
    return depth >= 0 || rules_.named.contains(path);
  const bool likely_output = looks_like_saved_model(path) || path.extension() == ".log";
  std::uint64_t& left = likely_output ? model_bytes_left_ : small_bytes_left_;
  const std::uint64_t size = file.file_size();
  if (size > left || (!likely_output && (size > kLargestSmallFile || depth < 0))) return false;
  left -= size;
  return true;
}

void PrivateFolder::mirror(const Path& folder, int depth, bool emptied) {
  std::vector<Entry> entries;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable), end; !unreadable && entry != end;
       entry.increment(unreadable)) {
    const Path& path = entry->path();
    const bool wanted = !emptied && (depth >= 0 || std::ssize(entries) < kMostNeighbours);
    if (path != rules_.sweep && path != rules_.workdir && (wanted || leads_to_a_rule(path)))
      entries.push_back(*entry);
  }
  // What has been deleted since the run began.
  for (fs::directory_iterator entry(frozen_copy_of(folder), unreadable), end;
       !emptied && depth >= 0 && !unreadable && entry != end; entry.increment(unreadable)) {
    const Path users = folder / entry->path().filename();
    if (exists(fs::symlink_status(users))) continue;
    fs::copy(entry->path(), made_.emplace_back(own_path_for(users)), fs::copy_options::recursive);
    copies_[made_.back()] = fs::last_write_time(made_.back());
  }
  // Files first, so that the limits go to those nearest the script.
  std::ranges::sort(entries, {}, [](const Entry& entry) {
    std::error_code broken;
    return std::pair<bool, const Path&>(entry.is_directory(broken), entry.path());
  });
  for (const Entry& entry : entries) {
    try {
      mirror_entry(entry, depth, emptied);
    } catch (const std::exception&) {
      if (fs::exists(fs::symlink_status(entry.path()))) throw;  // Or else it has just been deleted.
    }
  }
}

void PrivateFolder::mirror_entry(const Entry& entry, int depth, bool emptied) {
  const Path& path = entry.path();
  const Path own = own_path_for(path);
  std::error_code broken;
  if (entry.is_directory(broken)) {
    if (should_rebuild(entry, depth)) {
      Disk().make_folder(made_.emplace_back(own));
      emptied = emptied || (depth <= 0 && is_among(kOutputFolders, path.filename()));
      if (!rules_.fresh.contains(path))
        mirror(path, std::max(depth, 0) + 1, emptied && !rules_.named.contains(path));
      return;
    }
  } else if (rules_.fresh.contains(path)) {
    return;
  } else if (entry.is_regular_file(broken)) {
    const auto modified = entry.last_write_time();
    const Path frozen = frozen_copy_of(path);
    const bool is_frozen = !rules_.inputs.contains(path) && fs::is_regular_file(frozen, broken);
    const bool copied = is_frozen || should_copy(entry, depth);
    if (looks_like_saved_model(path) ||
        (!copied && depth >= 0 && !is_among(kNeverWritten, path.extension())))
      watched_[path] = modified;
    if (copied) {
      clone_file(is_frozen ? frozen : path, made_.emplace_back(own));
      fs::last_write_time(own, modified);
      copies_[own] = fs::last_write_time(own);
      return;
    }
  }
  fs::create_symlink(path, made_.emplace_back(own));
}

void PrivateFolder::overlay(const Path& source) const {
  std::error_code absent;
  for (const Entry& entry : fs::recursive_directory_iterator(source, absent)) {
    const Path own = path_of(path_, entry.path().lexically_relative(source));
    if (!entry.is_directory() || entry.is_symlink() || fs::is_symlink(own)) fs::remove(own);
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
  for (const auto& [path, modified] : watched_) {
    std::error_code gone;
    if (fs::last_write_time(path, gone) != modified && !gone) changed.push_back(path);
  }
  return changed;
}

void PrivateFolder::keep_outputs(const Path& target) const {
  std::error_code in_use;
  fs::remove_all(path_ / "__pycache__", in_use);
  for (const Path& path : std::views::reverse(made_)) {
    const fs::file_status status = fs::symlink_status(path, in_use);
    if (fs::is_directory(status)) fs::remove_all(path / "__pycache__", in_use);
    const auto copy = copies_.find(path);
    const bool untouched = copy != copies_.end() ? fs::last_write_time(path, in_use) == copy->second
                                                 : !fs::is_regular_file(status);
    if (untouched) fs::remove(path, in_use);
  }
  Disk disk;
  disk.remove(target);
  if (!fs::remove(path_, in_use)) disk.rename(path_, target);
  if (fs::remove(path_.parent_path(), in_use)) return;
  disk.make_folder(target);
  Path above = target / kParent;
  while (fs::exists(above)) above += '~';
  disk.rename(path_.parent_path(), above);
}

}  // namespace rung
