#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "weights/pickle/value.h"

namespace rung::weights {

// Everything in a checkpoint of any format, as inert data. Its tensors keep their files mapped,
// and have not been read yet. Once made, it may be read from several threads.
struct Checkpoint {
  // A part of a file, and the CRC-32 recorded for it.
  struct Checksum {
    std::string name;
    std::string_view bytes;
    std::uint32_t crc;
  };

  Path path;
  // "zip", "legacy", "torchscript", "safetensors", "sharded", "distributed" or "pickle".
  std::string_view format;
  Graph graph;
  Value* root = nullptr;
  std::vector<Checksum> checksums;
  std::vector<std::string_view> mappings;

  // Maps a file for as long as the checkpoint, or a tensor in that file, lives.
  Bytes map(const Path& file);
};

// Reads a file, a Hugging Face index or its folder, or a torch.distributed.checkpoint folder,
// whatever its name. Runs nothing in it. Throws InputError that names the file and what it is.
Checkpoint read_checkpoint(const Path& path);

// Adds one self-contained file to `checkpoint`, sets its format and returns the file's contents.
Value* read_contents(const Bytes& file, Checkpoint& checkpoint);
// The same for a file that may instead name others in `folder`.
Value* read_main_file(const Bytes& file, const Path& folder, Checkpoint& checkpoint);

// Told of each run of bytes that some long work has just finished with. It may throw to stop it.
using Progress = std::function<void(std::uint64_t bytes)>;

// Reads every byte that has a checksum, and throws InputError if one is wrong.
void verify_checksums(const Checkpoint& checkpoint, const Progress& progress = {});

// Lets go of the mapped pages around these bytes, so that a pass over a large checkpoint leaves
// little resident. They stay readable. Bytes outside the checkpoint's files are left alone.
void release_pages(const Checkpoint& checkpoint, std::span<const std::string_view> used);

// The devices that the tensors in a value were saved from.
std::set<std::string_view> devices_of(const Value& root);
// The classes and functions named, other than those that make up tensors and containers.
std::set<std::string_view> foreign_classes_of(const Checkpoint& checkpoint);

// Calls `work`, and puts the path before the message of any InputError.
template <typename Work>
auto naming_file(const Path& path, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    throw InputError("{}: {}", path.string(), error.what());
  }
}

}  // namespace rung::weights
