#pragma once

#include <map>
#include <optional>
#include <set>

#include "script/runner/private_folder.h"

namespace rung {

// Watches the files that a script writes in its folder, by looking rather than by being told,
// which also works on a network file system.
class SavedFiles {
 public:
  // Changes whenever a file is written.
  struct Version {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t modified = 0;  // Nanoseconds.

    bool operator==(const Version&) const = default;
  };

  struct Save {
    std::set<Path> files;
    bool is_repeated = false;  // One of them was seen whole, and then written again.
    bool is_open = false;
  };
  // By their files' name without its numbers, so model-1.pt and model-2.pt are saves of one thing.
  using Saves = std::map<std::string, Save>;

  // `weights` is a file or a folder in the trial's own; if it is empty, any file that is named like
  // weights or is PyTorch's. What is there already is no save. `folder` must outlive it.
  SavedFiles(const PrivateFolder& folder, const Path& weights);

  // `open` has the files being written.
  void look(const std::set<Path>& open);

  // Those since the last `take_saves`.
  const Saves& saves() const { return saves_; }
  Saves take_saves();
  // Every file of weights that the script has written and closed, and has not deleted.
  const std::map<Path, Version>& weights() const { return whole_weights_; }
  // The same for the files that are no weights, open or not.
  std::vector<Path> other_files() const;
  // Each file stands alone, so a save is whole once they are closed. A folder's may yet gain more.
  bool is_whole_once_closed() const;

  // Copies files into `target` under their own names; or all of `weights`, if that is a folder.
  void copy(const std::set<Path>& files, const Path& target);
  std::string name_in_copy(const Path& file) const { return folder_.stored_name(file); }
  // Deletes the files that the latest copy holds as they are.
  void remove_copied() const;
  // That copy has been thrown away.
  void forget_copy() { copied_.clear(); }

 private:
  static std::optional<Version> version_of(const Path& path);
  std::vector<Path> list() const;
  bool holds_weights(const Path& path) const;
  void on_change(const Path& path, Version& version, bool is_open);

  const PrivateFolder& folder_;
  Path weights_;  // Absolute, or empty.
  std::map<Path, Version> versions_;
  std::set<Path> written_;
  std::map<Path, Version> whole_weights_;
  Saves saves_;
  std::set<Path> finished_;  // Seen whole since the last `take_saves`.
  Path latest_copy_;
  std::set<Path> copied_;
};

}  // namespace rung
