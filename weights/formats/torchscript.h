#pragma once

#include <functional>

#include "weights/pickle/value.h"

namespace rung::weights {

// Gives the text of a file in the archive, or nothing if there is none.
using SourceFinder = std::function<std::string_view(std::string_view name)>;

// A script module pickles its attributes side by side; only its class's source says which are
// parameters and buffers. This gives each one among the graph's values, from number `first` on,
// the _parameters, _buffers and _modules of an nn.Module. The source is searched, never run.
void sort_script_attributes(Graph& graph, std::size_t first, const SourceFinder& find_source);

}  // namespace rung::weights
