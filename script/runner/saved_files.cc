#include "script/runner/saved_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace rung {

namespace fs = std::filesystem;

namespace {

constexpr std::int64_t kNanoseconds = 1'000'000'000;

// torch.save writes an archive whose first member has this name.
bool is_pytorch_archive(const Path& path) {
  std::string start(512, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start.starts_with("PK") && start.find("/data.pkl") != std::string::npos;
}

std::string without_any_number(std::string name) {
  std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0 || c == '.' || c == '-'; });
  return name;
}

}  // namespace

SavedFiles::SavedFiles(const PrivateFolder& folder, const Path& weights)
    : folder_(folder),
      weights_(weights.empty() ? weights : (folder.path() / weights).lexically_normal()) {
  for (const Path& path : list()) {
    if (const auto version = version_of(path)) versions_[path] = *version;
  }
}

std::optional<SavedFiles::Version> SavedFiles::version_of(const Path& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return {{status.st_ino, status.st_size,
           status.st_mtim.tv_sec * kNanoseconds + status.st_mtim.tv_nsec}};
}

std::vector<Path> SavedFiles::list() const {
  constexpr std::array kNeitherWeightsNorMetrics = {".py", ".pyc", ".png", ".jpg", ".yaml", ".md"};
  std::vector<Path> paths;
  std::error_code gone;  // The script may be deleting as we go.
  for (fs::recursive_directory_iterator entry(folder_.path().parent_path(), gone), end;
       !gone && entry != end; entry.increment(gone)) {
    std::error_code vanished;
    if (entry->is_symlink(vanished) || !entry->is_regular_file(vanished)) continue;
    const Path& path = entry->path();
    if (std::ranges::count(kNeitherWeightsNorMetrics, path.extension().native()) == 0 ||
        (!weights_.empty() && holds_weights(path)))
      paths.push_back(path);
  }
  return paths;
}

bool SavedFiles::holds_weights(const Path& path) const {
  if (!weights_.empty()) return is_within(path, weights_);
  return looks_like_saved_model(path) || path.native().ends_with(".index.json") ||
         is_pytorch_archive(path);
}

bool SavedFiles::is_whole_once_closed() const {
  std::error_code absent;
  return weights_.empty() || !fs::is_directory(weights_, absent);
}

void SavedFiles::on_change(const Path& path, Version& version, bool is_open) {
  written_.insert(path);
  copied_.erase(path);
  whole_weights_.erase(path);
  if (!holds_weights(path)) return;
  Save& save = saves_[weights_.empty() ? without_any_number(name_in_copy(path)) : ""];
  save.files.insert(path);
  save.is_repeated = save.is_repeated || finished_.erase(path) > 0;
  if (is_open) return;
  // The kernel's clock ticks in milliseconds, so a rewrite could leave the same time. Not this one.
  const timespec marked = {version.modified / kNanoseconds, (version.modified % kNanoseconds) ^ 1};
  const std::array<timespec, 2> times = {{{.tv_nsec = UTIME_OMIT}, marked}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  version = version_of(path).value_or(version);
}

void SavedFiles::look(const std::set<Path>& open) {
  std::map<Path, Version> versions;
  std::map<std::uint64_t, Version> marked;  // Hard links share their time.
  for (const Path& path : list()) {
    std::optional<Version> version = version_of(path);
    if (!version) continue;
    const auto before = versions_.find(path);
    if (before == versions_.end() || before->second != version) {
      on_change(path, *version, open.contains(path));
      marked[version->inode] = *version;
    }
    versions[path] = *version;
  }
  for (auto& [path, version] : versions) {
    if (const auto found = marked.find(version.inode); found != marked.end())
      version = found->second;
  }
  versions_ = std::move(versions);
  // A file that is written under another name and then renamed was never a save.
  const auto is_gone = [this](const Path& path) { return !versions_.contains(path); };
  std::erase_if(written_, is_gone);
  std::erase_if(whole_weights_, [&](const auto& entry) { return is_gone(entry.first); });
  for (auto& [name, save] : saves_) {
    std::erase_if(save.files, is_gone);
    save.is_open = false;
    for (const Path& path : save.files) {
      save.is_open = save.is_open || open.contains(path);
      if (open.contains(path) || versions_.at(path).size == 0) continue;
      finished_.insert(path);
      whole_weights_[path] = versions_.at(path);
    }
  }
  std::erase_if(saves_, [](const auto& entry) { return entry.second.files.empty(); });
}

SavedFiles::Saves SavedFiles::take_saves() {
  finished_.clear();
  Saves taken = std::exchange(saves_, {});
  // What is still being written goes on into the next gap.
  std::ranges::copy_if(taken, std::inserter(saves_, saves_.end()),
                       [](const auto& entry) { return entry.second.is_open; });
  return taken;
}

std::vector<Path> SavedFiles::other_files() const {
  std::vector<Path> files;
  std::ranges::copy_if(written_, std::back_inserter(files),
                       [this](const Path& path) { return !whole_weights_.contains(path); });
  return files;
}

void SavedFiles::copy(const std::set<Path>& files, const Path& target) {
  // The checkpoints that hold the earlier ones may be dropped.
  if (std::exchange(latest_copy_, target) != target) copied_.clear();
  std::set<Path> all = files;
  for (const auto& [path, version] : versions_) {
    if (!weights_.empty() && is_within(path, weights_)) all.insert(path);
  }
  for (const Path& path : all) {
    const Path copy = target / name_in_copy(path);
    fs::create_directories(copy.parent_path());
    fs::remove(copy);
    clone_file(path, copy);
    copied_.insert(path);
  }
}

void SavedFiles::remove_copied() const {
  // What merely came along with the weights, such as a scaler, is also wanted beside other epochs'.
  if (weights_.empty() && copied_.size() > 1) return;
  std::error_code gone;
  for (const Path& path : copied_) fs::remove(path, gone);
}

}  // namespace rung
