#pragma once

#include <optional>
#include <string>

#include "storage/catalog/ranking.h"

// A model that has diverged can still have a finite metric, such as the accuracy of one class.

namespace rung {

// Which of a checkpoint's files, and where in it, if not the weights that were measured.
struct WeightsChoice {
  std::optional<std::string> file;
  std::optional<std::string> key;
};

// A message for the user if those weights hold NaN. A file that rung cannot read is passed over.
std::optional<std::string> describe_nan(const RankedTrial& result, const SweepFolder& folder,
                                        const WeightsChoice& choice = {});

// Throws that message as an InputError.
void refuse_nan(const RankedTrial& result, const SweepFolder& folder,
                const WeightsChoice& choice = {});

}  // namespace rung
