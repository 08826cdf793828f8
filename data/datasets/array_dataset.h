#pragma once

#include "data/datasets/loaded_data.h"

namespace rung {

// The reading that Dataset::load does for .npy and IDX files.
LoadedData load_arrays(const DataSettings& settings, const DatasetOptions& options);

}  // namespace rung
