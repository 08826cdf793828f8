#pragma once

#include <optional>

#include "scheduler/spec/sweep_spec.h"

namespace rung {

// What the built-in trainer makes of a sweep's `trainer` section and its data.
struct TrainerFacts {
  Json preprocessing;
  std::vector<std::string> data_files;
  std::vector<std::string> metrics;
  std::string summary;
  Json columns;  // What was made of each of a table's: [{name, use, detail}].
  std::vector<std::string> notes;
};

// Whether the sweep's built-in trainer sets rows aside for `rung predict --test`.
bool has_test_rows(const SweepSpec& spec);

// Asks `rung-trainer check`, trying both ends of every range and every choice. `preprocessing` is
// null, or that of the sweep whose weights this one starts from. Throws FieldError.
TrainerFacts check_trainer(const SweepSpec& spec, const Path& workdir,
                           const std::optional<Path>& init_weights, const Json& preprocessing);

}  // namespace rung
