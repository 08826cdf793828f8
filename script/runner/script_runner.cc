#include "script/runner/script_runner.h"

#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "script/command_words.h"
#include "script/python_site.h"
#include "script/runner/script_watch.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "storage/checkpoints/criteria_json.h"
#include "storage/checkpoints/measured_weights.h"

namespace rung {
namespace {

// A script that finds these sets up a process group, even for one rank.
constexpr std::array kTorchrunVariables = {"RANK",
                                           "WORLD_SIZE",
                                           "LOCAL_RANK",
                                           "LOCAL_WORLD_SIZE",
                                           "GROUP_RANK",
                                           "GROUP_WORLD_SIZE",
                                           "NODE_RANK",
                                           "ROLE_RANK",
                                           "ROLE_WORLD_SIZE",
                                           "ROLE_NAME",
                                           "TORCHELASTIC_RUN_ID"};

// Puts rung's stand-in for the wandb package ahead of any real one.
void provide_wandb(const SweepFolder& sweep) {
  // Loggers ask for the installed version before they import the package.
  PythonFiles files = {
      {"wandb-0.25.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: wandb\nVersion: 0.25.0\n"}};
  for (const auto& [name, text] : PythonFiles{
#include "wandb_sources.inc"
       })
    files["wandb/" + name] = text;
  ::setenv("PYTHONPATH", provide_python(files, sweep.own_python() / "stand-ins").c_str(), 1);
  // For whatever reaches the real one all the same, such as `python -I`.
  ::setenv("WANDB_MODE", "offline", 1);
  ::setenv("WANDB_ERROR_REPORTING", "false", 1);
}

bool resumes(const ScriptSpec& spec, const Json& trial) {
  return spec.can_pause() && trial.at("resume_dir").is_string();
}

// The weights in the script's folder, which is where it left them.
Path checkpoint_argument(const ScriptSpec& spec, const Path& checkpoint, const Path& folder) {
  if (!spec.weights.empty()) return (folder / spec.weights).lexically_normal();
  std::vector<std::string> files = files_below(checkpoint);
  if (std::erase(files, kMeasuredFile) > 0 && files.size() > 1) std::erase(files, kWeightsFile);
  if (files.size() == 1) return PrivateFolder::path_of(folder, files[0]);
  throw Error(
      "the script saved several files, so $trial.checkpoint is unclear; name the one to resume "
      "from with `weights`.");
}

ScriptSpec spec_in(const Json& script) {
  ScriptSpec spec = ScriptSpec::parse(Field(script.at("section")));
  spec.run = with_variables(spec.run);
  spec.resume = with_variables(spec.resume);
  return spec;
}

// See guard.py.
void set_guard(const SweepFolder& sweep) {
  ::setenv("RUNG_GUARD_PRIVATE", (canonical(sweep.root()) / "").c_str(), 1);
  ::setenv("RUNG_GUARD_CLAIMS", sweep.claims().c_str(), 1);
  ::setenv("RUNG_GUARD_ENDINGS", joined(kModelEndings, " ").c_str(), 1);
}

void throw_any_refusal(const Path& refusal) {
  if (exists(refusal)) throw SweepFault(read_file(refusal));
}

}  // namespace

ScriptRunner::ScriptRunner(const Json& sweep)
    : spec_(spec_in(sweep.at("script"))),
      criteria_(criteria_from_json(sweep.at("script").at("criteria"))),
      inputs_(sweep.at("script").at("inputs")),
      leads_(sweep.at("rank") == 0),
      workdir_(std::filesystem::current_path()),
      sweep_(sweep.at("sweep_dir").get<std::string>()) {
  if (sweep.at("world_size") == 1) {
    for (const char* name : kTorchrunVariables) ::unsetenv(name);
  }
  ::setenv("RUNG_IN_TRIAL", "1", 1);
  ::setenv("RUNG_SWEEP_NAME", sweep.at("script").at("sweep").get<std::string>().c_str(), 1);
  ::setenv("RUNG_SCRIPT", "1", 1);
  set_guard(sweep_);
  if (sweep.at("deterministic")) ::setenv("RUNG_DETERMINISTIC", "1", 1);
  if (spec_.wandb) provide_wandb(sweep_);
  if (leads_) PrivateFolder::mirror_surroundings(sweep_.scratch(), workdir_);
}

void ScriptRunner::warm_up() {
  const auto first_value = std::ranges::find_if(
      spec_.run, [](const std::string& word) { return word.find('$') != std::string::npos; });
  const std::vector<std::string> fixed(spec_.run.begin(), first_value);
  if (!spec_.fork || fixed.empty()) return;
  forks_.emplace(fixed, workdir_);
  if (!forks_->is_running()) return forks_.reset();  // The first trial's words may yet do.
  forks_->warm_up();
}

ScriptRunner::Places ScriptRunner::places_for(const Json& trial) const {
  const std::string name = fmt::format("{}{}-{}", kAttemptFolderPrefix, to_text(trial.at("trial")),
                                       to_text(trial.at("attempt")));
  return {PrivateFolder::locate(sweep_.scratch(), workdir_, name), sweep_.scratch() / name,
          sweep_.output(trial.at("trial"))};
}

PrivateFolder::Rules ScriptRunner::folder_rules(const std::vector<std::string>& words) const {
  PrivateFolder::Rules rules{.workdir = workdir_, .sweep = sweep_.root()};
  const auto users = [this](const Path& path) {
    const Path whole = (workdir_ / path).lexically_normal();
    return whole.has_filename() ? whole : whole.parent_path();
  };
  if (!spec_.weights.empty()) rules.fresh.insert(users(spec_.weights));
  if (!spec_.metrics_file.empty()) {
    for (const Path& earlier : paths_matching(workdir_, spec_.metrics_file.native()))
      rules.fresh.insert(users(earlier));
    rules.fresh.insert(users(spec_.metrics_file));
  }
  for (const std::string& input : inputs_) rules.inputs.insert(users(input));
  for (const std::string& word : words) {
    const Path path = word.substr(word.find('=') + 1);
    std::error_code absent;
    // A program such as env/bin/python finds its libraries from where it lies.
    const bool is_interpreter = &word == words.data() && is_python(word);
    if (!path.empty() && path.is_relative() && !is_interpreter &&
        std::filesystem::exists(workdir_ / path, absent)) {
      rules.named.insert(users(path));
    }
  }
  return rules;
}

ProcessOptions ScriptRunner::launch_for(const Json& trial, const Places& places) const {
  const Path config = places.own / "config.json";
  WordValues values{.trial = {{"dir", places.folder},
                              {"config", config},
                              {"json", to_text(trial.at("config"))},
                              {"id", to_text(trial.at("trial"))},
                              {"seed", to_text(trial.at("seed"))},
                              {"repeat", to_text(trial.value("repeat", Json(0)))},
                              {"max_epochs", to_text(trial.at("max_epochs"))}},
                    .spellings = spec_.spellings,
                    .wandb = spec_.wandb};
  values.config = trial.at("config");
  for (const char* name : {"max_steps", "report_every"}) {
    if (const Json steps = trial.value(name, Json()); steps.is_number())
      values.trial[name] = to_text(steps);
  }
  std::vector<std::string> words = spec_.run;
  if (resumes(spec_, trial)) {
    words.insert(words.end(), spec_.resume.begin(), spec_.resume.end());
    if (spec_.mentions("trial.checkpoint")) {
      values.trial["checkpoint"] =
          checkpoint_argument(spec_, trial.at("resume_dir").get<std::string>(), places.folder);
    }
  }
  ProcessOptions launch{.command = expand_words(words, values),
                        .folder = places.folder,
                        .environment = {{"PWD", places.folder},
                                        {"RUNG_TRIAL_CONFIG", config},
                                        {"RUNG_GUARD_REFUSAL", places.own / "refused"},
                                        {"RUNG_MUTATIONS", to_text(trial.at("mutations"))},
                                        {"RUNG_TRIAL_ID", values.trial.at("id")}}};
  if (trial.at("world_size") > 1) {
    for (const auto& [name, value] : trial.at("environment").items())
      launch.environment[name] = value;
  }
  return launch;
}

// A path that the user has made differ between trials stays where it is.
void ScriptRunner::keep_outputs_private(ProcessOptions& launch, const Places& places) const {
  const auto is_fixed = [this](const std::string& word) {
    return std::ranges::count(spec_.run, word) > 0;
  };
  for (std::size_t i = 1; i < launch.command.size(); ++i) {
    if (is_fixed(launch.command[i]))
      launch.command[i] = PrivateFolder::with_private_output(launch.command[i - 1],
                                                             launch.command[i], places.folder);
  }
}

ForkServer* ScriptRunner::fork_server_for(const ProcessOptions& launch) {
  if (!spec_.fork) return nullptr;
  if (!forks_) forks_.emplace(launch.command, workdir_);
  return &*forks_;
}

void ScriptRunner::run(TrialLink& link) {
  const Places places = places_for(link.trial());
  if (!leads_) return follow(link, places);
  // By now the worker has taken the last trial's checkpoints out of it.
  if (!last_own_.empty()) Disk().remove(last_own_);
  Disk().make_folder(last_own_ = places.own);
  write_file(places.own / "config.json", to_text(link.trial().at("config"), 2) + '\n');
  lead(link, places);
}

void ScriptRunner::lead(TrialLink& link, const Places& places) {
  const Json& trial = link.trial();
  ProcessOptions launch = launch_for(trial, places);
  ForkServer* forks = fork_server_for(launch);
  const PrivateFolder folder(places.folder, folder_rules(launch.command));
  keep_outputs_private(launch, places);
  if (resumes(spec_, trial)) {
    folder.overlay(places.output);
    folder.overlay(trial.at("resume_dir").get<std::string>());
  }
  SavedFiles files(folder, spec_.weights);
  // A script that cannot resume starts again, and its epochs count once they are new.
  EpochReporter epochs(link, {.criteria = criteria_,
                              .drafts = places.own,
                              .first_epoch = resumes(spec_, trial) ? link.epoch() : 0,
                              .can_pause = spec_.can_pause(),
                              .has_summary = spec_.wandb && criteria_.by_last});
  OutputMetrics output(spec_, epochs.wanted_metrics(), trial.at("max_epochs"));
  MetricsFile table(places.folder, spec_.metrics_file, epochs.wanted_metrics());
  WitnessLink witness;
  launch.environment.merge(witness.environment());
  const Path refusal = launch.environment.at("RUNG_GUARD_REFUSAL");
  link.give_cue(TrialLink::Cue::kBegin);
  try {
    ScriptProcess script(launch, forks, spec_.metrics_file.empty());
    ScriptWatch({spec_, script, output, table, files, epochs}, witness, trial.at("world_size") > 1)
        .follow();
    throw_any_refusal(refusal);  // The script may have caught the error.
    epochs.tell_what_was_seen();
    link.give_cue(TrialLink::Cue::kEnd);
    // The second is taken once the other ranks' scripts have ended.
    link.give_cue(TrialLink::Cue::kEnd);
  } catch (...) {
    folder.keep_outputs(places.output);
    throw_any_refusal(refusal);
    throw;
  }
  for (const Path& path : folder.written_through()) {
    link.warn(fmt::format(
        "{} changed while the trial ran. If the script writes it, as through an absolute path, all "
        "trials share it and it is not tracked; name it as `weights`, or use a relative path.",
        path.string()));
  }
  files.look({});
  files.remove_copied();
  folder.keep_outputs(places.output);
}

void ScriptRunner::follow(TrialLink& link, const Places& places) {
  ProcessOptions launch = launch_for(link.trial(), places);
  ForkServer* forks = fork_server_for(launch);
  link.ask_for_cue();
  link.take_cue();
  keep_outputs_private(launch, places);
  ScriptProcess script(launch, forks, false);
  OutputMetrics output(spec_, {criteria_.objectives.front().metric}, 0);
  const auto watch_while = [&](const auto& condition, const std::vector<int>& descriptors) {
    while (!script.status() && condition()) output.feed(script.wait(1, descriptors));
    output.finish();
    if (script.status() && !script.status()->ok() && !link.is_over())
      throw ScriptFailed{*script.status(), output.last_words()};
  };
  while (!link.is_over()) {
    link.ask_for_cue();
    watch_while([&] { return !link.has_cue(); }, {link.descriptor()});
    if (link.take_cue() == TrialLink::Cue::kEnd) {
      watch_while([] { return true; }, {});
      link.ask_for_cue();
      link.take_cue();
      return;
    }
    link.report({}, {});
  }
  if (link.epoch() == link.trial().at("max_epochs")) watch_while([] { return true; }, {});
  script.terminate();
}

}  // namespace rung
