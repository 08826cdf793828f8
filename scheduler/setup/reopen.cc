#include "scheduler/setup/reopen.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/yaml/document.h"
#include "scheduler/control/transitions.h"
#include "scheduler/setup/code_snapshot.h"
#include "scheduler/setup/command_check.h"
#include "scheduler/setup/new_sweep.h"
#include "scheduler/setup/script_check.h"
#include "scheduler/setup/trainer_check.h"
#include "scheduler/spec/revision.h"
#include "scheduler/spec/sweep_document.h"

namespace rung {
namespace {

// That the sweep's program can take every value of a changed space. Throws FieldError.
void check_new_space(const SweepFolder& folder, const Revision& revision, const Path& workdir) {
  const SweepSpec& spec = revision.spec;
  if (spec.program.is(Program::Kind::kBuiltIn)) {
    const auto if_there = [](const Path& file) {
      return exists(file) ? std::optional(file) : std::nullopt;
    };
    const auto fitted = if_there(folder.preprocessing());
    check_trainer(spec, workdir, if_there(folder.init_weights()),
                  fitted ? parse_json(read_file(*fitted), fitted->string()) : Json());
  }
  if (!spec.program.script()) return;
  for (const FieldError& unused : check_script(revision.document.root().at("script"), spec)) {
    throw FieldError(
        unused.pointer(),
        fmt::format("{} That takes `rung resume --set`, with both changes.", unused.what()));
  }
}

}  // namespace

Path find_workdir(const SweepFolder& folder, const SweepSettings& settings,
                  const std::optional<Path>& given) {
  if (given && !std::filesystem::is_directory(*given)) {
    throw InputError("--workdir {} is not a folder.", given->string());
  }
  if (given) return std::filesystem::canonical(*given);
  if (std::filesystem::is_directory(settings.workdir)) return settings.workdir;
  // The whole project may have moved, with the sweep folder in it.
  const Path source = folder.root() / settings.relative_source;
  if (std::filesystem::exists(source)) return std::filesystem::canonical(source.parent_path());
  throw InputError(
      "{}, where this sweep's code and data were, is gone; name their new folder with "
      "--workdir.",
      settings.workdir.string());
}

void require_same_data(const SweepSettings& settings) {
  for (const FileRecord& input : settings.inputs) {
    const Path path = settings.workdir / input.name;
    if (!std::filesystem::is_regular_file(path)) {
      throw InputError(
          "the sweep's data file {} is missing; restore it, or name the folder that it "
          "has moved to with --workdir.",
          path.string());
    }
    if (sample_file(settings.workdir, input.name) != input) {
      throw InputError(
          "the data has changed: {} is not what it was when the sweep began, so new "
          "results could not be compared with the old. Restore it, or start a new sweep "
          "(`init_weights` can carry the best weights over).",
          path.string());
    }
  }
}

bool sweep_file_was_edited(const SweepFolder& folder, const Catalog& catalog) {
  try {
    const YamlDocument file = YamlDocument::load(folder.sweep_file());
    const Json stored = catalog.sweep_file_as_written();
    return file.json() != stored && SweepDocument(file, "", {}).json() != stored;
  } catch (const InputError&) {
    return std::filesystem::exists(folder.sweep_file());
  }
}

void check_live_change(const SweepFolder& folder, const Catalog& catalog,
                       const std::vector<std::string>& assignments) {
  const Revision revision(catalog, assignments, Revision::Occasion::kSet);
  // Each worker took it from its welcome, and both ends must agree on it.
  if (revision.spec.limits.heartbeat_timeout != stored_spec(catalog).limits.heartbeat_timeout &&
      SweepLock::is_held(folder)) {
    throw InputError("limits.heartbeat_timeout can change only while the sweep is not running.");
  }
  if (!revision.changes_space) return;
  try {
    check_new_space(folder, revision, find_workdir(folder, revision.settings, std::nullopt));
  } catch (const FieldError& error) {
    throw revision.document.locate(error);
  }
}

SweepSpec reopen_sweep(const SweepFolder& folder, CatalogWriter& catalog,
                       const ReopenOptions& options) {
  std::vector<std::string> assignments = options.overrides;
  if (options.trials) assignments.push_back(fmt::format("trials={}", *options.trials));
  Revision revision(catalog, assignments, Revision::Occasion::kResume);
  auto& [document, spec, settings, changes_space] = revision;
  settings.workdir = find_workdir(folder, settings, options.workdir);
  require_utf8(folder.root());
  require_utf8(settings.workdir);
  try {
    if (changes_space) check_new_space(folder, revision, settings.workdir);
    if (spec.program.script()) check_script(document.root().at("script"), spec);
    check_launcher(document.root(), spec, options.workers);
    if (const auto command = document.root().find("command"))
      check_command(*command, spec, settings.workdir);
    if (takes_invited_workers(spec, options.workers)) {
      check_code(document.root(), spec, settings, options.workers);
    }
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
  settings.relative_source =
      (settings.workdir / settings.relative_source.filename()).lexically_relative(folder.root());
  require_same_data(settings);
  catalog.set_settings(settings);
  if (options.retry_failed) {
    // Before a controller is made, whose searcher would never forget the failures.
    for (const TrialRecord& trial : catalog.trials_in(TrialState::kFailed)) {
      if (!trial.excluded) catalog.update_trial(retried(trial));
    }
  }
  if (!assignments.empty()) {
    catalog.add_change({.time = wall_seconds(), .text = "set " + joined(assignments, " ")});
    write_file_atomically(folder.sweep_file(), to_yaml(document.json()));
    catalog.on_sweep_file_rewritten();
  }
  return spec;
}

}  // namespace rung
