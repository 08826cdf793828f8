#pragma once

#include "scheduler/setup/rerun.h"

namespace rung::cli {

// How the winners did when they were trained again in `folder`, best first.
std::string rerun_text(const Rerun& rerun, const SweepFolder& folder);

// The same as `rung best --top`, each with its `source`.
Json rerun_json(const Rerun& rerun, const SweepFolder& folder);

}  // namespace rung::cli
