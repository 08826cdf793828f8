#pragma once

#include <map>
#include <set>

#include "base/files.h"

namespace rung {

// The folder that one attempt's script runs in. It looks like the user's own, as do the folders
// above it, so relative paths lead to the same inputs; but what the script writes stays in it.
//
// Small folders are rebuilt, and small files and saved models copied, since the script may write to
// them. Source files, large files and large folders are links. The usual folders of outputs start
// empty.
class PrivateFolder {
 public:
  struct Rules {
    Path workdir;
    Path sweep;             // Never mirrored.
    std::set<Path> fresh;   // What the script is known to write. These are relative to `workdir`.
    std::set<Path> copied;  // The script itself, so that it finds itself in the private folder.
    std::set<Path> inputs;  // What it only reads.
  };

  // Where the attempt's folder is, on every host.
  static Path locate(const Path& scratch, const Path& workdir, const std::string& name);
  // Fills in the folders above those, which all attempts share. Safe to repeat, also at the same
  // time.
  static void mirror_surroundings(const Path& scratch, const Path& workdir);

  PrivateFolder(Path path, Rules rules);

  const Path& path() const { return path_; }

  // Copies in a folder's files, in place of whatever has their names.
  void overlay(const Path& source) const;
  // The user's own files that were changed through a link.
  std::vector<Path> written_through() const;
  // Moves what the script wrote to `target`, replacing it, and removes the rest.
  void keep_outputs(const Path& target) const;

 private:
  void mirror(const Path& relative, int depth);
  void mirror_entry(const std::filesystem::directory_entry& entry, const Path& relative, int depth);
  bool leads_to_a_rule(const Path& relative) const;
  bool should_copy(const Path& relative, std::uint64_t size);

  Path path_;
  Rules rules_;
  std::int64_t entries_left_;
  std::uint64_t small_bytes_left_;
  std::uint64_t model_bytes_left_;
  std::vector<Path> made_;  // In the order made.
  std::map<Path, std::filesystem::file_time_type> copies_;
  std::map<Path, std::filesystem::file_time_type> linked_files_;
};

}  // namespace rung
