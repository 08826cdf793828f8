#pragma once

#include "storage/catalog/trial_query.h"

namespace rung::cli {

// The contents of a TensorBoard event file for one trial: a scalar for each metric and epoch, and
// its parameters and state for the HParams tab.
std::string tensorboard_events(const Catalog& catalog, const TrialRow& trial);

}  // namespace rung::cli
