#pragma once

#include "base/files.h"

namespace rung {

// Every change that rung makes to a trial's folder passes through here, so that tests can fail any
// step or cut the power after it. Thread-safe. Each throws as throw_file_error does.
class Disk {
 public:
  virtual ~Disk() = default;

  // With any missing parents. Not durable until the parents are synced.
  virtual void make_folder(const Path& path);
  // Hints that the folder's children are unrelated. ext4 then spreads them over the disk, where it
  // would otherwise look for each new inode among those that other trials have just freed.
  void spread_children(const Path& path);
  virtual void write(const Path& path, std::string_view bytes);
  virtual void sync(const Path& path);
  virtual void rename(const Path& from, const Path& to);
  // A hard link, or a copy where the file system has none.
  virtual void link(const Path& from, const Path& to);
  // A file, or a folder with all it holds. What is already gone is no error.
  virtual void remove(const Path& path);
};

}  // namespace rung
