#pragma once

#include <map>
#include <set>

#include "worker/script/private_folder.h"
#include "worker/script/weights_pairing.h"

namespace rung {

// Watches the weights that a script writes in its folder, by looking rather than by being told,
// which also works on a network file system.
class SavedFiles {
 public:
  // `weights` is a file or a folder in the trial's own; if it is empty, any file that is named like
  // weights. What is there already is no save. `folder` must outlive it.
  SavedFiles(const PrivateFolder& folder, Path weights);

  // Returns whether anything has changed since the last look. `open` has the files being written.
  bool look(const std::set<Path>& open);

  // What has been saved since `begin_next_save`, in seconds since 1970.
  std::optional<WeightsPairing::Save> save() const;
  bool is_being_written() const { return being_written_; }
  // Each file stands alone, so a save is whole once they are closed. A folder's may yet gain more.
  bool settles_by_itself() const;
  // `same_epoch` if a further save before the next line should count as a repeated one.
  void begin_next_save(bool same_epoch);

  // The current save is none. Writing one of its files again counts as a repeated save.
  void disregard_save();

  // When the latest save was finished, unless a copy was made of it.
  std::optional<double> unkept_since() const;
  // Copies the current save, or failing that the last, into a new folder, under the same names.
  void copy_to(const Path& target);
  // Deletes the files that the latest copy holds as they are.
  void remove_kept() const;

 private:
  static constexpr std::int64_t kNanoseconds = 1'000'000'000;

  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t modified = 0;  // Nanoseconds.

    bool operator==(const Version&) const = default;
  };

  static std::optional<Version> version_of(const Path& path);
  std::vector<Path> list() const;
  void on_change(const Path& path, Version& version, bool is_open);

  const PrivateFolder& folder_;
  Path weights_;
  std::map<Path, Version> versions_;
  std::map<Path, double> changed_;  // In the current save, with when it was first seen so.
  std::set<Path> finished_;         // Seen whole since the last line.
  std::set<Path> unkept_;           // The latest save, until it is copied.
  std::set<Path> kept_;
  std::set<Path> disregarded_;
  double last_saved_ = 0;
  bool repeated_ = false;
  bool being_written_ = false;
};

}  // namespace rung
