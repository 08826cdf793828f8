#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "weights/tensor.h"

namespace rung::weights {

// What a checkpoint holds. The entries are its weights if it is clear which those are, and
// otherwise all its tensors.
struct Inspection {
  struct Entry {
    std::string key;
    std::optional<Shape> shape;
    std::string dtype;  // Or the type of what is no tensor.
    std::optional<std::string> device;
    std::optional<std::string> tied_to;
  };

  std::string format;
  // Where the weights are, if that is clear.
  std::optional<std::string> place;
  std::vector<std::string> candidates;
  // Empty if the top level is itself the weights.
  std::vector<std::string> top_level;
  std::vector<std::string> devices;
  std::vector<std::string> foreign_classes;
  std::uint64_t parameters = 0;
  std::vector<Entry> entries;
};

// Reads no tensor's data. Throws InputError that names the file.
Inspection inspect(const Path& file, const std::optional<std::string>& place);

}  // namespace rung::weights
