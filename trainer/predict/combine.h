#pragma once

#include <cstdint>
#include <span>

#include "data/datasets/preprocessing.h"
#include "rung/ensemble.h"

namespace rung {

// Whether a model's outputs for a row choose one class.
bool predicts_class(Task task, std::int64_t outputs);
// That class.
std::int64_t likeliest_class(Task task, std::span<const float> outputs);

// Fills in the rest of a prediction that has its `rows` and `members`.
void combine_members(Task task, std::int64_t outputs, Prediction& prediction);

}  // namespace rung
