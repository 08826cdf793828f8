#include "cli/render/audit.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/render/sweep_text.h"

namespace rung::cli {

void print_audit(const Audit& audit, const SweepFolder& folder, bool repaired) {
  std::string text;
  for (const Finding& finding : audit.findings) {
    text += fmt::format("{:8} {}\n", name_of(finding.kind), path_text(finding.path));
  }
  text += fmt::format("Checked {} ({}): ", counted(audit.checkpoints, "checkpoint"),
                      format_bytes(audit.bytes));
  const std::string problems = counted(std::ssize(audit.findings), "problem");
  if (audit.findings.empty()) {
    text += "the folder and the catalog agree.\n";
  } else if (audit.unreadable() > 0) {
    text += fmt::format(
        "{}. What cannot be read may well be intact, so --repair leaves it alone; if the error "
        "lasts, delete the file first.\n",
        problems);
  } else if (!repaired) {
    text += fmt::format("{}. To mend: rung verify {} --repair\n", problems,
                        path_argument(folder.root()));
  } else {
    text += fmt::format("repaired {}.\n", problems);
    if (const Path aside = folder.lost_and_found(); std::filesystem::exists(aside)) {
      text += fmt::format("What was damaged or did not belong is in {}.\n", path_text(aside));
    }
  }
  fmt::print("{}", printable(text));
}

Json audit_json(const Audit& audit, bool repaired) {
  Json problems = Json::array();
  for (const Finding& finding : audit.findings) {
    problems.push_back({{"kind", name_of(finding.kind)}, {"path", finding.path.string()}});
  }
  return {{"checkpoints", audit.checkpoints},
          {"bytes", audit.bytes},
          {"problems", problems},
          {"repaired", repaired}};
}

}  // namespace rung::cli
