#pragma once

#include <memory>

#include "scheduler/search/searcher.h"

namespace rung {

// `search: auto`, which docs/reference/search.md describes. A forest or a Gaussian process chooses
// among candidates, from a bounded sample of the trials so far.
//
// `opening` suggests the trials of `start_with`, and others until there are results to learn from.
std::unique_ptr<Searcher> make_auto_searcher(const Space& space, const SearchOptions& options,
                                             std::unique_ptr<Searcher> opening);

}  // namespace rung
