#include "scheduler/setup/new_sweep.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/dotted_names.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"
#include "data/datasets/column_error.h"
#include "scheduler/launch/invitation_request.h"
#include "scheduler/setup/code_snapshot.h"
#include "scheduler/setup/command_check.h"
#include "scheduler/setup/script_check.h"
#include "scheduler/setup/trainer_check.h"
#include "scheduler/spec/criteria_parser.h"
#include "scheduler/spec/precedents.h"
#include "scheduler/spec/space_review.h"
#include "scheduler/spec/sweep_document.h"
#include "storage/catalog/catalog_writer.h"
#include "storage/catalog/ranking.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "weights/convert.h"

namespace rung {

namespace fs = std::filesystem;

namespace {

constexpr const char* kStandardInput = "-";

YamlDocument read_document(const NewSweep::Options& options) {
  if (options.contents) return YamlDocument::adopt(*options.contents, options.file);
  if (options.text) return YamlDocument::parse(*options.text, options.file);
  if (options.file != kStandardInput) return YamlDocument::load(options.file);
  return YamlDocument::parse({std::istreambuf_iterator<char>(std::cin), {}}, kUnnamedDocument);
}

// Only in a new sweep, since the space may later gain and lose names.
void check_given_trials(const Field& root, const SweepSpec& spec) {
  const auto check_values = [&](const Field& values, std::string_view what) {
    // The program may ask for any other name, but one that is close to the space's is a slip.
    const std::set<std::string> declared = spec.space.names();
    std::set<std::string> others;
    for (const auto& [name, value] : dotted_fields(values)) {
      if (spec.program.can_ask() && !nearest(name, {declared.begin(), declared.end()}))
        others.insert(name);
    }
    spec.space.check_given(values, others);
    std::vector<std::string> missing;
    spec.space.compose(values.json(), std::nullopt, &missing);
    // A script is simply not given those, and takes its own defaults.
    if (!missing.empty() && !spec.program.script())
      values.fail(
          fmt::format("{} lacks {}; give a value for all that varies.", what, joined(missing)));
  };
  if (const auto baseline = root.find("baseline")) check_values(*baseline, "the baseline");
  if (const auto list = root.find("add")) {
    for (const Field& values : list->elements()) check_values(values, "this configuration");
  }
  for (const Json& config : spec.given) spec.program.check(config);
}

}  // namespace

void require_utf8(const Path& path) {
  if (is_utf8(path.string())) return;
  throw InputError("{} is not valid UTF-8, which trainers and JSON need paths to be; rename it.",
                   path.string());
}

void require_unused(const SweepFolder& folder) {
  const Path& root = folder.root();
  require_utf8(root);
  if (fs::exists(folder.catalog())) {
    throw InputError(
        "{} already holds a sweep. Continue it with `rung resume {}`, or choose another "
        "folder with --dir.",
        root.string(), shell_quoted(root.string()));
  }
  if (fs::exists(root) && !(fs::is_directory(root) && fs::is_empty(root))) {
    throw InputError("{} exists and is not an empty folder; choose another with --dir.",
                     root.string());
  }
}

NewSweep::NewSweep(const Options& options)
    : source_(fs::absolute(options.file)), function_(options.function), workers_(options.workers) {
  const bool is_piped = options.file == kStandardInput;
  const SweepDocument document(read_document(options),
                               is_piped ? kUnnamedDocument : options.file.c_str(),
                               options.overrides);
  text_ = document.text();
  translated_ = document.is_translated();
  warnings_ = document.warnings();
  Path workdir = options.workdir.value_or(source_.parent_path());
  // A function sweep's own record can be run or checked again.
  const SweepFolder home(source_.parent_path());
  if (!function_ && source_.filename() == home.sweep_file().filename() &&
      fs::exists(home.catalog()) && fs::is_directory(home.function())) {
    function_ = home.function();
    if (!options.workdir) workdir = Catalog(home).settings().workdir;
  }
  if (!fs::is_directory(workdir))
    throw InputError("--workdir {} is not a folder.", workdir.string());
  try {
    spec_ = SweepSpec::parse(document.root());
    // W&B's agent runs in the current folder, and many of its files are written for that.
    if (translated_ && !options.workdir && paths_found(spec_, ".") > paths_found(spec_, workdir))
      workdir = fs::current_path();
    if (const auto sources = document.root().find("learn_from")) {
      precedents_ = read_precedents(*sources, workdir, spec_);
      allow_for_precedents(spec_, precedents_);
    }
    if (!options.is_rerun) check_given_trials(document.root(), spec_);
    settings_ = spec_.settings();
    if (spec_.name.empty()) settings_.name = is_piped ? "sweep" : source_.stem();
    settings_.spec = to_text(document.json());
    settings_.workdir = fs::canonical(workdir);
    std::vector<FieldError> warnings = review_space(document.root(), spec_);
    if (spec_.program.script())
      std::ranges::move(check_script(document.root().at("script"), spec_),
                        std::back_inserter(warnings));
    for (const FieldError& warning : warnings)
      warnings_.emplace_back(document.locate(warning).what());
    require_utf8(settings_.workdir / source_.filename());
    check_launcher(document.root(), spec_, options.workers);
    check_against_files(document.root());
    check_code(document.root(), spec_, settings_, options.workers);
  } catch (const ColumnError& error) {
    throw ColumnError(error.pointer(), document.locate(error).what());
  } catch (const FieldError& error) {
    throw document.locate(error);
  }
}

void NewSweep::check_against_files(const Field& root) {
  if (const auto weights = root.find("init_weights")) import_weights(*weights);
  if (const auto inputs = root.find("inputs")) {
    for (const Field& input : inputs->elements()) {
      if (!fs::is_regular_file(settings_.workdir / input.text())) {
        input.fail(fmt::format("there is no file {}; check the path.",
                               (settings_.workdir / input.text()).string()));
      }
      settings_.inputs.push_back(sample_file(settings_.workdir, input.text()));
    }
  }
  if (spec_.program.script())
    return check_command(root.at("script").at("run"), spec_, settings_.workdir);
  if (const auto command = root.find("command"))
    return check_command(*command, spec_, settings_.workdir);
  if (!root.find("trainer")) {
    root.fail(
        "there is nothing to train; add `command: [python, train.py]`, or a `script` or `trainer` "
        "section.");
  }
  check_built_in_trainer(root);
}

void NewSweep::import_weights(const Field& field) {
  Path source = settings_.workdir / field.text();
  Path preprocessing = source.parent_path() / "preprocessing.json";
  weights::ConvertOptions options;
  try {
    if (const SweepFolder other(source); fs::exists(other.catalog())) {
      const Catalog catalog(other);
      const auto best =
          require_ranking(catalog, other, {catalog.objective()}).trials[0].weights(other);
      if (!best) throw Error("the best trial of {} saved no weights.", source.string());
      source = *best;
      preprocessing = other.preprocessing();
      options.keep_keys = true;
    }
    // Weights taken straight from a trial's folder belong with their sweep's preprocessing.
    for (Path above = source; !fs::exists(preprocessing) && above.has_relative_path();) {
      above = above.parent_path();
      if (above.filename() == "trials")
        preprocessing = SweepFolder(above.parent_path()).preprocessing();
    }
    init_weights_ = temporary_folder();
    weights::convert(source, SweepFolder(*init_weights_).init_weights(), options);
    if (fs::exists(preprocessing)) {
      preprocessing_ = parse_json(read_file(preprocessing), preprocessing.string());
    }
  } catch (const StorageError&) {
    throw;
  } catch (const Error& error) {
    field.fail(error.what());
  }
}

void NewSweep::check_built_in_trainer(const Field& root) {
  std::optional<Path> weights;
  if (init_weights_) weights = SweepFolder(*init_weights_).init_weights();
  TrainerFacts facts = check_trainer(spec_, settings_.workdir, weights, preprocessing_);
  std::vector<std::string> wanted = spec_.criteria.scored_metrics();
  for (const SweepObjective& tracked : spec_.criteria.tracked) wanted.push_back(tracked.metric);
  for (const std::string& metric : wanted) {
    if (std::ranges::count(facts.metrics, metric) > 0) continue;
    throw FieldError(pointer_to_metric(root, spec_.criteria, metric),
                     fmt::format("the built-in trainer does not report '{}'; {}", metric,
                                 suggestion(metric, {facts.metrics.begin(), facts.metrics.end()})));
  }
  for (const std::string& file : facts.data_files) {
    settings_.inputs.push_back(sample_file(settings_.workdir, file));
  }
  preprocessing_ = std::move(facts.preprocessing);
  data_summary_ = std::move(facts.summary);
  data_columns_ = std::move(facts.columns);
  std::ranges::move(facts.notes, std::back_inserter(warnings_));
}

void NewSweep::fill(const SweepFolder& draft, const SweepFolder& folder) const {
  Disk disk;
  disk.make_folder(draft.trials());
  disk.spread_children(draft.trials());
  write_file_atomically(draft.sweep_file(), text_);
  if (!preprocessing_.is_null()) {
    write_file_atomically(draft.preprocessing(), to_text(preprocessing_, 2) + '\n');
  }
  if (init_weights_) {
    disk.link(SweepFolder(*init_weights_).init_weights(), draft.init_weights());
    disk.sync(draft.init_weights());
  }
  if (function_) {
    make_private_folder(draft.function());  // A pickle holds the globals that it uses, keys too.
    for (const Path& file : list_folder(*function_)) {
      disk.link(file, draft.function() / file.filename());
      disk.sync(draft.function() / file.filename());
    }
    disk.sync(draft.function());
  }
  InvitationRequest::store(draft, workers_);
  SweepSettings settings = settings_;
  settings.relative_source =
      (settings.workdir / source_.filename()).lexically_relative(folder.root());
  CatalogWriter::create(draft.catalog(), settings, precedents_);
  disk.sync(draft.root());
}

void NewSweep::create(const SweepFolder& folder) const {
  require_unused(folder);
  Disk disk;
  if (fs::exists(folder.root())) {
    // It may be a mount point or someone's working directory, so it cannot be replaced.
    const SweepLock lock(folder);
    if (fs::exists(folder.catalog())) require_unused(folder);
    return fill(folder, folder);
  }
  const Path parent = folder.root().parent_path();
  disk.make_folder(parent);
  const auto scratch = temporary_folder(parent / ".rung-XXXXXX");
  const SweepFolder draft(*scratch / "sweep");
  fill(draft, folder);
  if (::rename(draft.root().c_str(), folder.root().c_str()) != 0) {
    const int error = errno;
    require_unused(folder);
    throw_file_error("create", folder.root(), error);
  }
  disk.sync(parent);
}

}  // namespace rung
