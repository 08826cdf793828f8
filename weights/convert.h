#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "weights/dtype.h"

namespace rung::weights {

struct ConvertOptions {
  // Replace the output if it exists.
  bool force = false;
  // Leave wrappers' prefixes, such as "module.", in the keys.
  bool keep_keys = false;
  // Keep all that surrounds the weights, as plain data. Only a .pt file can hold it.
  bool keep_all = false;
  bool skip_checksums = false;
  // Where in the checkpoint the weights are, as "state_dict" or "models.0".
  std::optional<std::string> key;
  std::string strip_prefix;
  std::string add_prefix;
  // Change prefixes so that the keys match this checkpoint's, instead of by the options above.
  std::optional<Path> like;
  // For floating-point weights.
  std::optional<Dtype> dtype;
  // Called often during long work, with a count of bytes. It may throw to stop the work.
  std::function<void(std::uint64_t)> progress;
};

struct Conversion {
  std::size_t tensors = 0;
  std::uint64_t parameters = 0;
  // What differs from the input, a phrase each: "removed the prefix 'module.' from 4 keys".
  std::vector<std::string> changes;
};

// Writes the weights of any checkpoint that rung reads as a plain CPU state dict, .pt or
// .safetensors by the output's name. The output appears whole and durable, or not at all. Throws
// InputError, naming the file, if the input is damaged or ambiguous or the output exists.
Conversion convert(const Path& input, const Path& output, const ConvertOptions& options = {});

}  // namespace rung::weights
