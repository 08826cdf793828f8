#include "worker/script/saved_files.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

namespace rung {

namespace fs = std::filesystem;

bool looks_like_saved_model(const Path& path) {
  constexpr std::array kEndings = {".pt", ".pth",   ".ckpt", ".safetensors", ".bin",    ".onnx",
                                   ".h5", ".keras", ".pkl",  ".joblib",      ".msgpack"};
  return std::ranges::count(kEndings, path.extension().string()) > 0 ||
         path.string().ends_with(".pth.tar");
}

void clone_file(const Path& from, const Path& to) {
  const Descriptor source = open_file(from, O_RDONLY);
  const int mode = static_cast<int>(fs::status(from).permissions() | fs::perms::owner_write);
  if (::ioctl(open_file(to, O_WRONLY | O_CREAT | O_EXCL, mode).get(), FICLONE, source.get()) == 0)
    return;
  std::error_code error;
  fs::copy_file(from, to, fs::copy_options::overwrite_existing, error);
  if (error) throw_file_error("write", to, error.value());
}

SavedFiles::SavedFiles(Path folder, Path weights)
    : folder_(std::move(folder)), weights_(std::move(weights)) {
  look({});
  begin_next_save(false);
  unkept_.clear();
}

std::vector<Path> SavedFiles::list() const {
  if (!weights_.empty() && settles_by_itself()) return {folder_ / weights_};
  std::vector<Path> paths;
  std::error_code gone;  // The script may be deleting as we go.
  for (fs::recursive_directory_iterator entry(folder_ / weights_, gone), end; !gone && entry != end;
       entry.increment(gone)) {
    if (!weights_.empty() || looks_like_saved_model(entry->path())) paths.push_back(entry->path());
  }
  return paths;
}

bool SavedFiles::settles_by_itself() const {
  std::error_code absent;
  return weights_.empty() || !fs::is_directory(folder_ / weights_, absent);
}

bool SavedFiles::look(const std::set<Path>& open) {
  std::map<Path, Version> versions;
  bool any = false;
  being_written_ = false;
  for (const Path& path : list()) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    Version& version =
        versions[path] = {status.st_ino, status.st_size,
                          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
    const bool is_open = open.contains(path);
    being_written_ = being_written_ || is_open;
    const auto before = versions_.find(path);
    if (before == versions_.end() || before->second != version) {
      any = true;
      repeated_ = repeated_ || finished_.contains(path) || disregarded_.contains(path);
      if (changed_.empty()) unkept_.clear();
      changed_[path] = 1e-9 * static_cast<double>(version.modified);
      unkept_.insert(path);
      kept_.erase(path);
      // The kernel's clock ticks in milliseconds, so a rewrite could leave the same time. Not this
      // one.
      const std::array<timespec, 2> times = {
          {{.tv_nsec = UTIME_OMIT}, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec ^ 1}}};
      if (!is_open && ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0 &&
          ::lstat(path.c_str(), &status) == 0) {
        version.modified = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
      }
    }
    if (!is_open && changed_.contains(path) && status.st_size > 0) finished_.insert(path);
  }
  // A file that is written under another name and then renamed was never a save.
  std::erase_if(changed_, [&](const auto& entry) { return !versions.contains(entry.first); });
  std::erase_if(unkept_, [&](const Path& path) { return !versions.contains(path); });
  versions_ = std::move(versions);
  return any;
}

std::optional<WeightsPairing::Save> SavedFiles::save() const {
  if (changed_.empty()) return std::nullopt;
  const auto [first, last] =
      std::ranges::minmax_element(changed_, {}, [](const auto& entry) { return entry.second; });
  return {{first->second, last->second, repeated_}};
}

void SavedFiles::begin_next_save(bool same_epoch) {
  changed_.clear();
  repeated_ = false;
  if (!same_epoch) finished_.clear();
}

void SavedFiles::disregard_before(double time) {
  std::erase_if(changed_, [&](const auto& entry) {
    if (entry.second >= time) return false;
    disregarded_.insert(entry.first);
    if (weights_.empty()) unkept_.erase(entry.first);
    return true;
  });
}

void SavedFiles::copy_to(const Path& target) {
  for (const auto& [path, version] : versions_) {
    if (weights_.empty() && !unkept_.contains(path)) continue;
    const Path copy = target / path.lexically_relative(folder_);
    fs::create_directories(copy.parent_path());
    clone_file(path, copy);
    kept_.insert(path);
  }
  unkept_.clear();
}

void SavedFiles::remove_kept() const {
  std::error_code gone;
  for (const Path& path : kept_) fs::remove(path, gone);
}

}  // namespace rung
