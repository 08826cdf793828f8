#include "scheduler/setup/reopen.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/yaml/document.h"
#include "scheduler/control/transitions.h"
#include "scheduler/setup/code_snapshot.h"
#include "scheduler/setup/command_check.h"
#include "scheduler/setup/new_sweep.h"
#include "scheduler/setup/script_check.h"
#include "scheduler/spec/precedents.h"
#include "scheduler/spec/sweep_document.h"

namespace rung {
namespace {

constexpr std::array<std::string_view, 11> kChangeableKeys = {"limits",
                                                              "resources",
                                                              "launcher",
                                                              "checkpoints.keep_trials",
                                                              "checkpoints.max_size",
                                                              "checkpoints.every",
                                                              "scheduler.target",
                                                              "command",
                                                              "reuse_processes",
                                                              "code",
                                                              "script"};

void require_changeable(std::string_view assignment) {
  const std::string key = std::string(assignment.substr(0, assignment.find('='))) + '.';
  const bool allowed = std::ranges::any_of(kChangeableKeys, [&](std::string_view changeable) {
    return key.starts_with(std::string(changeable) + '.');
  });
  if (allowed) return;
  throw InputError(
      "--set {}: a resumed sweep can change only {}. For more trials use --trials; for "
      "anything else, start a new sweep.",
      assignment, fmt::join(kChangeableKeys, ", "));
}

void extend(SweepSettings& settings, const SweepSpec& spec, std::int64_t trials,
            std::int64_t started) {
  if (spec.criteria.breeds) {
    throw InputError(
        "--trials cannot extend a pbt sweep, whose population is fixed; train one trial further "
        "with --trial and --epochs, or start a new sweep with `init_weights`.");
  }
  if (trials < std::max<std::int64_t>(started, 1)) {
    throw InputError("--trials is the number in all, and {} have started; give at least that many.",
                     started);
  }
  if (trials > spec.most_trials.value_or(trials)) {
    throw InputError("--trials is {}, but the {} has only {} points{}.", trials,
                     spec.search.kind == SearchKind::kGrid ? "grid" : "space", *spec.most_trials,
                     spec.learn_from.empty() ? "" : " that no older sweep has tried");
  }
  settings.trials = trials;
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

SweepSpec reopen_sweep(const SweepFolder& folder, CatalogWriter& catalog,
                       const ReopenOptions& options) {
  SweepSettings settings = catalog.settings();
  YamlDocument document = YamlDocument::adopt(catalog.sweep_file(), folder.sweep_file());
  for (const std::string& assignment : options.overrides) {
    require_changeable(assignment);
    document.set(assignment);
  }
  keep_spellings(document);
  settings.workdir = find_workdir(folder, settings, options.workdir);
  require_utf8(folder.root());
  require_utf8(settings.workdir);
  SweepSpec spec;
  try {
    spec = SweepSpec::parse(document.root());
    if (options.trials) allow_for_precedents(spec, catalog.precedents());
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
  settings.spec = to_text(document.json());
  if (options.trials) extend(settings, spec, *options.trials, catalog.configuration_count());
  settings.relative_source =
      (settings.workdir / settings.relative_source.filename()).lexically_relative(folder.root());
  require_same_data(settings);
  catalog.set_settings(settings);
  if (options.retry_failed) {
    // Before a controller is made, whose searcher would never forget the failures.
    for (const TrialRecord& trial : catalog.trials_in(TrialState::kFailed))
      catalog.update_trial(retried(trial));
  }
  if (!options.overrides.empty()) {
    write_file_atomically(folder.sweep_file(), to_yaml(document.json()));
    catalog.on_sweep_file_rewritten();
  }
  return spec;
}

}  // namespace rung
