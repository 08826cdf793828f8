#pragma once

#include "data/datasets/loaded_data.h"

namespace rung {

// The reading that Dataset::load does for CSV and Parquet files.
LoadedData load_tables(const DataSettings& settings, const DatasetOptions& options);

}  // namespace rung
