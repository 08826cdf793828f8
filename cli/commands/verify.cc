
#include "cli/command.h"
#include "cli/render/audit.h"
#include "cli/render/sweep_json.h"
#include "cli/render/sweep_text.h"
#include "storage/catalog/audit.h"
#include "storage/catalog/pruning.h"

namespace rung::cli {
namespace {

struct VerifyArguments {
  std::string dir;
  bool repair = false;
  bool json = false;
};

Audit audit_and_repair(const SweepFolder& folder) {
  CatalogWriter catalog = CatalogWriter::open(folder);
  Audit audit = audit_sweep(catalog, folder, false);
  print_notes(describe(repair_sweep(catalog, folder, audit.findings)));
  return audit;
}

Audit audit_only(const SweepFolder& folder) {
  const Catalog catalog(folder);
  catalog.check_integrity();
  const bool running = SweepLock::is_held(folder);
  if (running)
    print_notes({"the sweep is running, so only its committed checkpoints are checked."});
  return audit_sweep(catalog, folder, running);
}

int verify_sweep(const VerifyArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  const Audit audit = arguments.repair ? audit_and_repair(folder) : audit_only(folder);
  if (arguments.json) {
    print_json(audit_json(audit, arguments.repair));
  } else {
    print_audit(audit, folder, arguments.repair);
  }
  const bool mended = arguments.repair && audit.unreadable() == 0;
  return mended || audit.findings.empty() ? kSuccess : kFailure;
}

void define_verify(Command& command) {
  auto& arguments = command.make_options<VerifyArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.flag("--repair", arguments.repair, "Put the folder and the catalog in agreement");
  command.flag("--json", arguments.json, "Print JSON");
  command.action([&arguments] { return verify_sweep(arguments); });
}

const CommandEntry kVerifyEntry{Section::kMaintain, "verify",
                                "Check the catalog against the files and their checksums",
                                &define_verify};

}  // namespace
}  // namespace rung::cli
