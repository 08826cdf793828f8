#pragma once

#include <cstdint>
#include <vector>

#include "base/errors.h"
#include "base/files.h"
#include "base/json.h"
#include "data/datasets/preprocessing.h"

namespace rung {

// A member's file is gone, as when a running sweep has replaced it since it was chosen.
class MissingWeights : public InputError {
 public:
  using InputError::InputError;
};

// All that is needed to predict with some trials of a sweep, without its catalog.
struct EnsembleManifest {
  // What an exported folder calls it.
  static constexpr const char* kFileName = "ensemble.json";

  struct Member {
    std::int64_t trial = 0;
    Json model;  // The sweep file's trainer.model, with the trial's values filled in.
    Path weights;

    // Returns `reader(weights)`. Throws MissingWeights if that fails for lack of the file.
    auto read(const auto& reader) const {
      try {
        return reader(weights);
      } catch (const InputError& error) {
        if (std::error_code ignored; exists(weights, ignored)) throw;
        throw MissingWeights(error.what());
      }
    }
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
