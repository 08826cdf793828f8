#pragma once

#include <cstdint>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "data/datasets/preprocessing.h"

namespace rung {

// All that is needed to predict with some trials of a sweep, without its catalog.
struct EnsembleManifest {
  // What an exported folder calls it.
  static constexpr const char* kFileName = "ensemble.json";

  struct Member {
    std::int64_t trial = 0;
    Json model;  // The sweep file's trainer.model, with the trial's values filled in.
    Path weights;
  };

  Preprocessing preprocessing;
  std::vector<Member> members;

  Json to_json() const;
  // Relative paths start from `folder`. Throws FieldError.
  static EnsembleManifest from_json(const Json& json, const Path& folder);
  // Reads an exported folder. Throws InputError.
  static EnsembleManifest load(const Path& folder);
};

}  // namespace rung
