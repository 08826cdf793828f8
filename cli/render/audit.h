#pragma once

#include "storage/catalog/audit.h"

namespace rung::cli {

void print_audit(const Audit& audit, const SweepFolder& folder, bool repaired);
Json audit_json(const Audit& audit, bool repaired);

}  // namespace rung::cli
