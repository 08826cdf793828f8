#pragma once

#include "base/json_fwd.h"

namespace rung {

// Takes out of a report's answers what tells of the machines and their users: logs, the text of
// errors, and the cluster's jobs and devices. Hosts, and the folders of absolute paths, get numbers
// in place of their names, so that what differed still differs.
void redact_report(Json& report);

}  // namespace rung
