#include "storage/checkpoints/disk.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

namespace rung {
namespace {

void unlock_folders(const Path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(path, error))) return;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, error);
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error))
    unlock_folders(entry);
}

}  // namespace

void Disk::make_folder(const Path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw_file_error("create", path, error.value());
}

void Disk::spread_children(const Path& path) {
  const Descriptor folder = open_file(path, O_RDONLY | O_DIRECTORY);
  int flags = 0;
  if (::ioctl(folder.get(), FS_IOC_GETFLAGS, &flags) != 0) return;
  flags |= FS_TOPDIR_FL;
  ::ioctl(folder.get(), FS_IOC_SETFLAGS, &flags);  // Other file systems refuse, at no loss.
}

void Disk::write(const Path& path, std::string_view bytes) { write_file(path, bytes); }

void Disk::sync(const Path& path) { sync_path(path); }

void Disk::rename(const Path& from, const Path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_file_error("write", to, errno);
}

void Disk::link(const Path& from, const Path& to) {
  if (::link(from.c_str(), to.c_str()) == 0) return;
  std::error_code error;
  std::filesystem::copy_file(from, to, error);
  if (error) throw_file_error("write", to, error.value());
}

void Disk::remove(const Path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error == std::errc::permission_denied) {
    // Copying a read-only tree into a checkpoint copies its modes too.
    unlock_folders(path);
    std::filesystem::remove_all(path, error);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw_file_error("remove", path, error.value());
  }
}

}  // namespace rung
