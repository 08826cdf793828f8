#include "worker/script/saved_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

namespace rung {

namespace fs = std::filesystem;

SavedFiles::SavedFiles(const PrivateFolder& folder, Path weights)
    : folder_(folder), weights_(std::move(weights)) {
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
  const Path place = weights_.empty() ? folder_.path().parent_path()
                                      : (folder_.path() / weights_).lexically_normal();
  if (!weights_.empty() && settles_by_itself()) return {place};
  std::vector<Path> paths;
  std::error_code gone;  // The script may be deleting as we go.
  for (fs::recursive_directory_iterator entry(place, gone), end; !gone && entry != end;
       entry.increment(gone)) {
    if (!weights_.empty() || looks_like_saved_model(entry->path())) paths.push_back(entry->path());
  }
  return paths;
}

bool SavedFiles::settles_by_itself() const {
  std::error_code absent;
  return weights_.empty() || !fs::is_directory(folder_.path() / weights_, absent);
}

void SavedFiles::on_change(const Path& path, Version& version, bool is_open) {
  repeated_ = repeated_ || finished_.contains(path) || disregarded_.contains(path);
  const double modified = static_cast<double>(version.modified) / kNanoseconds;
  if (changed_.empty()) unkept_.clear();
  last_saved_ = std::max(last_saved_, modified);
  changed_.try_emplace(path, modified);
  unkept_.insert(path);
  kept_.erase(path);
  if (is_open) return;
  // The kernel's clock ticks in milliseconds, so a rewrite could leave the same time. Not this one.
  const timespec marked = {version.modified / kNanoseconds, (version.modified % kNanoseconds) ^ 1};
  const std::array<timespec, 2> times = {{{.tv_nsec = UTIME_OMIT}, marked}};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  version = version_of(path).value_or(version);
}

bool SavedFiles::look(const std::set<Path>& open) {
  std::map<Path, Version> versions;
  bool any = false;
  being_written_ = false;
  for (const Path& path : list()) {
    std::optional<Version> version = version_of(path);
    if (!version) continue;
    const bool is_open = open.contains(path);
    being_written_ = being_written_ || is_open;
    if (const auto before = versions_.find(path);
        before == versions_.end() || before->second != version) {
      any = true;
      on_change(path, *version, is_open);
    }
    if (!is_open && changed_.contains(path) && version->size > 0) finished_.insert(path);
    versions[path] = *version;
  }
  // A file that is written under another name and then renamed was never a save.
  std::erase_if(changed_, [&](const auto& entry) { return !versions.contains(entry.first); });
  std::erase_if(unkept_, [&](const Path& path) { return !versions.contains(path); });
  versions_ = std::move(versions);
  return any;
}

std::optional<WeightsPairing::Save> SavedFiles::save() const {
  if (changed_.empty()) return std::nullopt;
  const auto first =
      std::ranges::min_element(changed_, {}, [](const auto& entry) { return entry.second; });
  return {{first->second, last_saved_, repeated_}};
}

void SavedFiles::begin_next_save(bool same_epoch) {
  changed_.clear();
  repeated_ = false;
  if (!same_epoch) finished_.clear();
}

void SavedFiles::disregard_save() {
  for (const auto& [path, time] : changed_) disregarded_.insert(path);
  begin_next_save(false);
}

std::optional<double> SavedFiles::unkept_since() const {
  return unkept_.empty() ? std::nullopt : std::optional(last_saved_);
}

void SavedFiles::copy_to(const Path& target) {
  kept_.clear();  // The checkpoints that hold the earlier ones may be dropped.
  for (const auto& [path, version] : versions_) {
    if (weights_.empty() && !unkept_.contains(path)) continue;
    const Path copy = target / folder_.stored_name(path);
    fs::create_directories(copy.parent_path());
    clone_file(path, copy);
    // What merely came along with the weights, such as a scaler, is also wanted beside other
    // epochs'.
    if (!weights_.empty() || unkept_.size() == 1) kept_.insert(path);
  }
  unkept_.clear();
}

void SavedFiles::remove_kept() const {
  std::error_code gone;
  for (const Path& path : kept_) fs::remove(path, gone);
}

}  // namespace rung
