#pragma once

#include "trainer/data/dataset.h"
#include "trainer/data/settings.h"

namespace rung {

// Dataset::load for .npy and IDX files.
Dataset load_array_dataset(const DataSettings& settings, const DatasetOptions& options);

}  // namespace rung
