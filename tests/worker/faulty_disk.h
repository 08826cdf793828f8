#pragma once

#include <sys/stat.h>

#include <map>

#include "base/errors.h"
#include "storage/checkpoints/checkpoint_store.h"

namespace rung {

// Not a std::exception, so that nothing in rung can catch it.
struct PowerCut {};

// A real folder that knows which of its contents have been synced, and goes wrong at one step.
class FaultyDisk : public Disk {
 public:
  enum class Fault {
    kFull,           // That step fails, and so does every later one.
    kLoseAll,        // Power is cut, and only what was synced or deleted stays so.
    kKeepOnlyNames,  // Power is cut; names stand, but unsynced files are empty.
  };

  FaultyDisk(Path root, Fault fault, int step)
      : root_(std::move(root)), fault_(fault), steps_left_(step) {}

  bool has_struck() const { return steps_left_ < 0; }

  void step() {
    if (--steps_left_ >= 0) return;
    if (fault_ == Fault::kFull) throw StorageError("No space left on device");
    throw PowerCut();
  }

  void make_folder(const Path& path) override { step(), Disk::make_folder(path); }
  void write(const Path& path, std::string_view bytes) override {
    step(), Disk::write(path, bytes);
  }
  void rename(const Path& from, const Path& to) override { step(), Disk::rename(from, to); }
  void link(const Path& from, const Path& to) override { step(), Disk::link(from, to); }

  void sync(const Path& path) override {
    step();
    if (!std::filesystem::is_directory(path)) {
      data_[inode(path)] = read_file(path);
    } else {
      names_[inode(path)] = entries(path);
    }
  }

  void remove(const Path& path) override {
    step();
    forget(path);
    Disk::remove(path);
  }

  // Leaves the folder as the next boot would find it.
  void reboot() {
    if (fault_ == Fault::kFull) return;
    if (fault_ == Fault::kKeepOnlyNames) keep_names(root_);
    const ino_t root = inode(root_);
    const Path old = Path(root_) += ".old";
    Disk::rename(root_, old);
    rebuild(root, root_);
    Disk::remove(old);
  }

 private:
  struct Entry {
    ino_t inode;
    bool is_folder;
  };
  using Entries = std::map<Path, Entry>;

  static ino_t inode(const Path& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    return status.st_ino;
  }

  static Entries entries(const Path& folder) {
    Entries found;
    for (const Path& path : list_folder(folder)) {
      found[path.filename()] = {inode(path), std::filesystem::is_directory(path)};
    }
    return found;
  }

  void keep_names(const Path& folder) {
    for (const auto& [name, entry] : names_[inode(folder)] = entries(folder)) {
      if (entry.is_folder) keep_names(folder / name);
    }
  }

  // Deletions are taken to reach the disk at once, which is the worst case.
  void forget(const Path& path) {
    if (!std::filesystem::exists(path)) return;
    if (std::filesystem::is_directory(path)) {
      for (const Path& entry : list_folder(path)) forget(entry);
      names_.erase(inode(path));
    } else if (std::filesystem::hard_link_count(path) == 1) {
      data_.erase(inode(path));
    }
    names_[inode(path.parent_path())].erase(path.filename());
  }

  void rebuild(ino_t folder, const Path& path) {
    Disk::make_folder(path);
    for (const auto& [name, entry] : names_[folder]) {
      entry.is_folder ? rebuild(entry.inode, path / name)
                      : Disk::write(path / name, data_[entry.inode]);
    }
  }

  Path root_;
  Fault fault_;
  int steps_left_;
  std::map<ino_t, Entries> names_;
  std::map<ino_t, std::string> data_;
};

}  // namespace rung
