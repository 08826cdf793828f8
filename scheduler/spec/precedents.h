#pragma once

#include "scheduler/search/growing_space.h"
#include "scheduler/spec/sweep_spec.h"

// What `learn_from` means. A new sweep copies what it needs of the older ones, so that it does not
// depend on them afterwards.

namespace rung {

// Reads the sweeps that `sources` lists, relative to `workdir`, and changes none. Throws
// FieldError.
std::vector<PrecedentRecord> read_precedents(const Field& sources, const Path& workdir,
                                             const SweepSpec& spec);

// As the sweep's searcher sees it.
Precedent as_precedent(const PrecedentRecord& record, const SweepSpec& spec,
                       const GrowingSpace& growing);
GrowingSpace::Example example_of(const PrecedentRecord& record);

// Lowers the sweep's trials to the configurations that are left, if its space has only so many.
// Throws FieldError if there are none.
void allow_for_precedents(SweepSpec& spec, const std::vector<PrecedentRecord>& precedents);

// How many more trials the search can draw, after `drawn`, without repeating one that was `tried`.
// Nothing if the space has no end.
std::optional<std::int64_t> most_untried(const SweepSpec& spec,
                                         const std::vector<PrecedentRecord>& tried,
                                         std::int64_t drawn);

}  // namespace rung
