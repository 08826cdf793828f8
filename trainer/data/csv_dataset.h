#pragma once

#include "trainer/data/dataset.h"
#include "trainer/data/settings.h"

namespace rung {

// Dataset::load for CSV files.
Dataset load_csv_dataset(const DataSettings& settings, const DatasetOptions& options);

}  // namespace rung
