#pragma once

#include <memory>

#include "data/datasets/dataset.h"
#include "rung/batches.h"

namespace rung {

struct Sources {
  std::unique_ptr<BatchSource> train;
  std::unique_ptr<BatchSource> validation;
};

// One fold's samples for training on `device`. If there is room, they are encoded once and kept
// there. If not, each batch is read from `data`, which must outlive them.
Sources sources_for(const Dataset& data, const Dataset::Fold& fold, c10::Device device);

}  // namespace rung
