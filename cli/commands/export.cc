
#include "base/console.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/export/tensorboard.h"

namespace rung::cli {
namespace {

struct ExportArguments {
  std::string dir;
  std::string tensorboard;
  bool force = false;
};

int export_sweep(const ExportArguments& arguments) {
  const SweepFolder folder(arguments.dir);
  const Catalog catalog(folder);
  const Path out = arguments.tensorboard;
  if (out.empty() || (std::filesystem::exists(out) && !std::filesystem::is_directory(out))) {
    throw InputError("--tensorboard must name a folder, and '{}' is not one.", out.string());
  }
  if (std::filesystem::exists(out) && !std::filesystem::is_empty(out) && !arguments.force) {
    throw InputError("{} is not empty; choose another folder, or add --force to export over it.",
                     out.string());
  }
  const TrialRows rows(catalog, folder);
  const std::int64_t count = catalog.trial_count();
  if (count == 0) throw Error("there is nothing to export: no trial has started.");
  const std::set<TrialId> excluded = catalog.excluded_trials();
  for (TrialId id = 0; id < count; ++id) {
    const Path run = out / folder.trial(id).filename();
    const Path events = run / "events.out.tfevents.rung";
    std::error_code error;
    if (excluded.contains(id)) {
      std::filesystem::remove(events, error);  // Of an earlier export.
      continue;
    }
    std::filesystem::create_directories(run, error);
    if (error) throw_file_error("make", run, error.value());
    write_file(events, tensorboard_events(catalog, rows.at(id)));
  }
  tell_user(fmt::format("rung: exported {}. Next: tensorboard --logdir {}",
                        counted(count - std::ssize(excluded), "trial"),
                        shell_quoted(out.string())));
  return kSuccess;
}

void define_export(Command& command) {
  auto& arguments = command.make_options<ExportArguments>();
  command.required("DIR", "", arguments.dir, "The sweep folder");
  command.required("--tensorboard", "OUT", arguments.tensorboard, "The folder to write");
  command.flag("--force", arguments.force, "Write into a folder that is not empty");
  command.action([&arguments] { return export_sweep(arguments); });
}

const CommandEntry kExportEntry{Section::kLookUp, "export",
                                "Write metrics and parameters for TensorBoard", &define_export};

}  // namespace
}  // namespace rung::cli
