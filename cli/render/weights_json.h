#pragma once

#include "base/json_fwd.h"
#include "weights/check.h"
#include "weights/inspection.h"

// What `rung weights` prints with --json.
namespace rung::cli {

Json inspection_json(const weights::Inspection& found);
Json check_json(const weights::CheckReport& report);

}  // namespace rung::cli
