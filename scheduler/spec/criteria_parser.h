#pragma once

#include "base/field.h"
#include "scheduler/search/space.h"
#include "storage/checkpoints/criteria.h"

namespace rung {

// Reads a sweep file's metric, mode, objectives, constraints, rank_by, repeats and
// checkpoints.track. Throws FieldError.
Criteria parse_criteria(const Field& root, const Space& space);

// Where the sweep file names a metric of its criteria, as a JSON pointer.
std::string pointer_to_metric(const Field& root, const Criteria& criteria,
                              const std::string& metric);

// False of the few names that plainly are a loss.
bool needs_mode(std::string_view metric);

}  // namespace rung
