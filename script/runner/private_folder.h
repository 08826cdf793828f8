#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "base/files.h"

namespace rung {

// The folder that one attempt's script runs in. It looks like the user's own, as do the folders
// above it, so relative paths lead to the same inputs; but what the script writes in it, or one
// level up, stays with the attempt.
//
// Small folders and those that usually hold results are rebuilt, and small files and saved models
// copied, since the script may write to them. All else is a link. The usual folders of outputs
// start empty. Code is as it was when the run began.
class PrivateFolder {
 public:
  struct Rules {
    Path workdir;
    Path sweep;  // Never mirrored.
    std::set<Path>
        fresh;  // What the script is known to write. All paths are absolute, and the user's.
    std::set<Path> named;   // By its words, and so to be there even among outputs.
    std::set<Path> inputs;  // What it only reads.
  };

  // Where the attempt's folder is, on every host.
  static Path locate(const Path& scratch, const Path& workdir, const std::string& name);
  // Fills in the folders further up, which all attempts share. Safe to repeat, also at the same
  // time.
  static void mirror_surroundings(const Path& scratch, const Path& workdir);

  // If a word gives an absolute path for output, as in `--save-dir /big/out`, has it lead below
  // `folder` instead, and makes room there. `before` is the word before it.
  static std::string with_private_output(const std::string& before, const std::string& word,
                                         const Path& folder);

  PrivateFolder(Path path, Rules rules);

  const Path& path() const { return path_; }
  // A file's name in a checkpoint or among the outputs, where `../x` is `parent_folder/x`.
  Path stored_name(const Path& own) const;
  static Path path_of(const Path& folder, const Path& stored_name);

  // Copies in a folder of stored files, in place of whatever has their names.
  void overlay(const Path& source) const;
  // The user's own files that have changed meanwhile, as through a link or an absolute path.
  std::vector<Path> written_through() const;
  // Moves what the script wrote to `target`, replacing it, and removes the rest.
  void keep_outputs(const Path& target) const;

 private:
  using Entry = std::filesystem::directory_entry;

  Path own_path_for(const Path& users) const;
  Path frozen_copy_of(const Path& users) const;
  void mirror(const Path& folder, int depth, bool emptied);
  void mirror_entry(const Entry& entry, int depth, bool emptied);
  bool should_rebuild(const Entry& folder, int depth);
  bool should_copy(const Entry& file, int depth);
  bool leads_to_a_rule(const Path& path) const;

  Path path_;
  Rules rules_;
  std::int64_t entries_left_;
  std::uint64_t small_bytes_left_;
  std::uint64_t model_bytes_left_;
  std::vector<Path> made_;  // In the order made.
  std::map<Path, std::filesystem::file_time_type> copies_;
  std::map<Path, std::filesystem::file_time_type> watched_;  // The user's.
};

bool is_within(const Path& path, const Path& folder);
// The names of the files in and below a folder, from there, sorted.
std::vector<std::string> files_below(const Path& folder);

// Those that the usual libraries give to a saved model.
inline constexpr std::array kModelEndings = {".pt",          ".pth", ".pth.tar", ".pt.tar", ".ckpt",
                                             ".safetensors", ".bin", ".onnx",    ".h5",     ".hdf5",
                                             ".keras",       ".pkl", ".joblib",  ".msgpack"};
bool looks_like_saved_model(const Path& path);

// A copy that shares its blocks where the file system can, with the same mode.
void clone_file(const Path& from, const Path& to);

}  // namespace rung
