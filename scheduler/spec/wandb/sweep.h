#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/field.h"

// Sweep files of Weights & Biases, as docs/guides/migrating.md describes them.

namespace rung {

struct WandbTranslation {
  Json sweep = Json::object();  // A sweep file of rung's.
  // What has no exact equivalent, at its place in the W&B file.
  std::vector<FieldError> warnings;
  // From JSON pointers into `sweep` to what they were made of.
  std::map<std::string, std::string> origins;

  void warn(const Field& original, const std::string& message) {
    warnings.emplace_back(original.pointer(), message);
  }
};

bool is_wandb_sweep(const Json& file);

// Throws FieldError, at a place in `file`. Looks which of its ${envvar:NAME} are set.
WandbTranslation translate_wandb_sweep(const Field& file);

struct WandbDefault {
  std::vector<std::string> assignments;  // Each KEY=VALUE.
  std::string warning;
};

// What W&B may leave open and rung may not. Apart from the translation, so that overrides come
// between the two.
std::vector<WandbDefault> wandb_defaults(const Json& sweep);

}  // namespace rung
