#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "storage/checkpoints/ranker.h"

namespace rung {

// Adds the scalars of a TensorBoard event file to `steps`. A last record that is cut short is left
// out.
void read_tensorboard_scalars(std::string_view file, std::map<std::int64_t, Metrics>& steps);

}  // namespace rung
