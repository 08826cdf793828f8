#pragma once

#include <optional>
#include <string>
#include <vector>

#include "weights/checkpoint.h"
#include "weights/weights.h"

namespace rung::weights {

// The place of a checkpoint's top level. Others are dotted paths: "state_dict", "models.0".
inline constexpr std::string_view kTopLevel = ".";

// A part of a checkpoint that may be a model's weights.
struct Candidate {
  std::string place;
  Value* value;
};

struct Survey {
  // The likeliest first. Optimizer and random-number state is not among them.
  std::vector<Candidate> candidates;
  // Whether the first stands out, by its name or by being the only one of its kind.
  bool is_clear = false;
};

// These throw InputError, without the file's name.

Survey survey_weights(const Checkpoint& checkpoint);

// What lies at `place`, or else the clear candidate. The error lists the candidates.
Candidate choose_weights(const Checkpoint& checkpoint, const Survey& survey,
                         const std::optional<std::string>& place);

// The weights so chosen in a checkpoint, under the keys that they have there. Errors name the file.
Weights weights_of(const Checkpoint& checkpoint, const std::optional<std::string>& place);

// The same for a checkpoint that serves as a pattern of keys, where no place can be given.
Weights reference_weights(const Checkpoint& checkpoint);

}  // namespace rung::weights
