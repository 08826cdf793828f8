#pragma once

#include "storage/checkpoints/retention.h"

namespace rung {

// A script's checkpoint has this file too where its names do not tell which weights were measured.
inline constexpr const char* kMeasuredFile = "rung.json";

// Where in a checkpoint the weights are on which its metrics were measured.
struct MeasuredWeights {
  std::string file;  // Empty if no one file is known to hold them.
  std::string key;  // Within it, as `rung weights convert --key` takes it; empty for the usual one.
  // The file has several state dicts, and none stands for them all.
  bool is_one_of_several = false;

  // `folder` is the checkpoint's.
  static MeasuredWeights of(const CheckpointRecord& checkpoint, const Path& folder);
  void write(const Path& folder) const;
};

// Whether a file has one of the names that Hugging Face gives to weights, and a config beside it.
bool is_for_from_pretrained(const Path& weights);

}  // namespace rung
