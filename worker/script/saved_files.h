#pragma once

#include <map>
#include <set>

#include "worker/script/weights_pairing.h"

namespace rung {

// Watches the weights that a script writes in its folder, by looking rather than by being told,
// which also works on a network file system.
class SavedFiles {
 public:
  // `weights` is a file or a folder below `folder`; if it is empty, any file that is named like
  // weights. What is there already is no save.
  SavedFiles(Path folder, Path weights);

  // Returns whether anything has changed since the last look. `open` has the files being written.
  bool look(const std::set<Path>& open);

  // What has been saved since `begin_next_save`, in seconds since 1970.
  std::optional<WeightsPairing::Save> save() const;
  bool is_being_written() const { return being_written_; }
  // Each file stands alone, so a save is whole once they are closed. A folder's may yet gain more.
  bool settles_by_itself() const;
  // `same_epoch` if a further save before the next line should count as a repeated one.
  void begin_next_save(bool same_epoch);

  // Files of the current save that were finished before `time` are no part of it. Writing one of
  // them again counts as a repeated save.
  void disregard_before(double time);

  // Whether the files hold something that no copy was made of.
  bool has_unkept() const { return !unkept_.empty(); }
  // Copies the current save, or failing that the last, into a new folder, under the same names.
  void copy_to(const Path& target);
  // Deletes the files that a checkpoint holds as they are.
  void remove_kept() const;

 private:
  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t modified = 0;  // Nanoseconds.

    bool operator==(const Version&) const = default;
  };

  std::vector<Path> list() const;

  Path folder_;
  Path weights_;
  std::map<Path, Version> versions_;
  std::map<Path, double> changed_;  // In the current save, with when.
  std::set<Path> finished_;         // Seen whole since the last line.
  std::set<Path> unkept_;           // The latest save, until it is copied.
  std::set<Path> kept_;
  std::set<Path> disregarded_;
  bool repeated_ = false;
  bool being_written_ = false;
};

// By its ending, for any of the usual libraries.
bool looks_like_saved_model(const Path& path);

// A copy that shares its blocks where the file system can, with the same mode.
void clone_file(const Path& from, const Path& to);

}  // namespace rung
