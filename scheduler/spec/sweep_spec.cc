#include "scheduler/spec/sweep_spec.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "base/random.h"
#include "scheduler/search/substitution.h"

namespace rung {
namespace {

constexpr std::int64_t kMostTrials = 1'000'000'000;
constexpr int kMostProcesses = 100'000;
constexpr std::int64_t kDefaultTrials = 32;
constexpr const char* kDefaultMetric = "val_loss";

int count_or(const Field& section, std::string_view key, int fallback, int least, int most) {
  const auto field = section.find(key);
  return field ? static_cast<int>(field->integer(least, most)) : fallback;
}

Mode parse_mode(const Field& field) { return from_name<Mode>(field.one_of({"min", "max"})); }

std::string parse_name(const Field& field) {
  std::string name = field.json().is_number() ? to_text(field.json()) : field.text();
  const bool bad = std::ranges::any_of(name, [](unsigned char c) { return c < ' ' || c == '/'; });
  if (bad || name.empty() || name.size() > 200 || name == "." || name == "..") {
    field.expected("usable as a folder's name: up to 200 bytes, without '/'");
  }
  return name;
}

// Nested metrics are reported under dotted names, and may be written either way.
void list_tracked(const Field& mapping, const std::string& prefix,
                  std::vector<std::pair<std::string, Field>>& tracked) {
  for (const Field& member : mapping.members()) {
    if (member.json().is_object()) {
      list_tracked(member, prefix + member.name() + '.', tracked);
    } else {
      tracked.emplace_back(prefix + member.name(), member);
    }
  }
}

std::vector<SweepObjective> parse_objectives(const Field& root) {
  const auto metric = root.find("metric"), mode = root.find("mode");
  std::vector<SweepObjective> objectives = {{metric ? metric->text() : kDefaultMetric}};
  if (mode) {
    objectives[0].mode = parse_mode(*mode);
  } else if (objectives[0].metric != kDefaultMetric) {
    metric->fail(fmt::format("say which way {} is better: add `mode: min` or `mode: max`.",
                             objectives[0].metric));
  }
  const auto checkpoints = root.find("checkpoints");
  const auto track = checkpoints ? checkpoints->find("track") : std::nullopt;
  std::vector<std::pair<std::string, Field>> members;
  if (track) list_tracked(*track, "", members);
  for (const auto& [name, member] : members) {
    const SweepObjective tracked{name, parse_mode(member)};
    if (tracked.metric != objectives[0].metric) {
      objectives.push_back(tracked);
    } else if (tracked != objectives[0]) {
      member.fail(fmt::format("{} is the sweep's metric, with mode {}; remove it here.",
                              tracked.metric, name_of(objectives[0].mode)));
    }
  }
  if (std::ranges::count(objectives, kDefaultMetric, &SweepObjective::metric) == 0) {
    objectives.push_back({kDefaultMetric});
  }
  return objectives;
}

void parse_search(const Field& root, SweepSpec& spec) {
  if (const auto space = root.find("space")) spec.space = Space::parse(*space);
  if (const auto seed = root.find("seed")) spec.search.seed = seed->integer(0);
  if (const auto search = root.find("search")) {
    const std::string kind = search->one_of({"random", "grid", "tpe"});
    if (kind != "random") spec.search.kind = kind == "grid" ? SearchKind::kGrid : SearchKind::kTpe;
  }
  if (const auto list = root.find("start_with")) {
    spec.search.start_with = spec.space.parse_start_with(*list);
  }
  const auto given = static_cast<std::int64_t>(spec.search.start_with.size());
  if (spec.search.kind == SearchKind::kGrid) spec.most_trials = given + spec.space.grid_size();
  const std::int64_t usual = spec.space.parameters().empty() ? 1 : kDefaultTrials;
  const auto trials = root.find("trials");
  spec.trials =
      trials ? trials->integer(1, kMostTrials) : spec.most_trials.value_or(std::max(usual, given));
  spec.trials = std::min(spec.trials, spec.most_trials.value_or(kMostTrials));
}

void parse_scheduler(const Field& section, SweepSpec& spec) {
  PolicyBounds bounds;
  if (spec.script) bounds.can_pause = spec.script->can_pause();
  if (spec.script && !spec.script->mentions("trial.max_epochs"))
    bounds.max_epochs = SweepSpec::kOpenEnded;
  spec.policy = parse_policy(section, bounds);
  if (const auto patience = section.find("patience")) {
    spec.patience = patience->integer(1, kMostEpochs);
  }
  if (const auto target = section.find("target")) spec.target = target->number();
}

SweepSpec::Resources parse_resources(const Field& section) {
  section.allow_keys({"ranks", "cpus", "gpus", "pin"});
  SweepSpec::Resources resources{.ranks = count_or(section, "ranks", 1, 1, kMostProcesses),
                                 .cpus = count_or(section, "cpus", 1, 1, kMostProcesses)};
  if (const auto gpus = section.find("gpus")) {
    resources.gpus = gpus->number(0, kMostProcesses);
    const bool fraction = resources.gpus >= 0.001 && resources.gpus < 1;
    if (!fraction && resources.gpus != std::floor(resources.gpus)) {
      gpus->expected("a whole number, or a fraction of one GPU such as 0.25");
    }
  }
  if (const auto pin = section.find("pin")) resources.pin = pin->boolean();
  return resources;
}

SweepSpec::Limits parse_limits(const Field& section) {
  section.allow_keys({"retries", "time", "total_epochs", "epoch_timeout", "heartbeat_timeout"});
  SweepSpec::Limits limits;
  limits.retries = count_or(section, "retries", limits.retries, 0, kMostEpochs);
  if (const auto time = section.find("time")) limits.time = parse_duration(*time);
  if (const auto epochs = section.find("total_epochs")) limits.total_epochs = epochs->integer(1);
  if (const auto time = section.find("epoch_timeout")) limits.epoch_timeout = parse_duration(*time);
  if (const auto time = section.find("heartbeat_timeout")) {
    limits.heartbeat_timeout = parse_duration(*time);
    if (limits.heartbeat_timeout < 1) time->expected("1s or more");
  }
  return limits;
}

std::vector<std::string> parse_command(const Field& field, const Space& space) {
  std::vector<std::string> words;
  if (field.json().is_string()) {
    if (field.text().find_first_of("\"'\\|&;<>$`*(") != std::string::npos) {
      field.fail("no shell runs the command; write it as a list, such as [python, train.py].");
    }
    std::istringstream stream(field.text());
    for (std::string word; stream >> word;) words.push_back(word);
  } else {
    const Json example = space.config(space.draw(0));
    for (const Field& word : field.elements()) {
      const bool typed = word.json().is_number() || word.json().is_boolean();
      const std::string& text = words.emplace_back(typed ? to_text(word.json()) : word.text());
      if (text.starts_with('$') && find_dotted(example, text.substr(1)) != nullptr) {
        word.fail(
            fmt::format("one process runs many trials, so its command cannot hold {}; read the "
                        "value from trial.config, or for a program that knows nothing of rung "
                        "write `script: {{run: [...]}}` instead.",
                        text));
      }
    }
  }
  if (words.empty() || words[0].empty()) field.expected("a command, such as [python, train.py]");
  return words;
}

void parse_script(const Field& root, const Field& section, SweepSpec& spec) {
  for (const char* other : {"command", "trainer"}) {
    if (const auto field = root.find(other))
      field->fail(fmt::format("there is both `script` and `{}`; keep one of them.", other));
  }
  if (const auto weights = root.find("init_weights")) {
    weights->fail(
        "rung cannot load weights into a script; give their path among its words instead.");
  }
  spec.script = ScriptSpec::parse(section);
  spec.script_section = section.json();
  spec.command = spec.script->run;
}

void parse_training(const Field& root, SweepSpec& spec) {
  const auto trainer = root.find("trainer"), command = root.find("command");
  if (trainer && command) {
    command->fail("there is both a command and a trainer section; keep one of them.");
  }
  if (trainer) {
    for (const Json& config : spec.space.probes()) substitute(*trainer, config);
    spec.trainer = trainer->json();
  }
  if (command) spec.command = parse_command(*command, spec.space);
  if (const auto reuse = root.find("reuse_processes")) spec.reuse_processes = reuse->boolean();
  if (const auto weights = root.find("init_weights")) spec.init_weights = weights->text();
  if (const auto inputs = root.find("inputs")) {
    for (const Field& input : inputs->elements()) spec.inputs.push_back(input.text());
  }
}

}  // namespace

double parse_duration(const Field& field) {
  static const std::map<std::string, double, std::less<>> units = {
      {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  std::string text = field.json().is_string() ? field.text() : to_text(field.json());
  std::erase(text, ' ');
  double seconds = 0;
  for (std::string_view rest = text; !rest.empty();) {
    double amount = -1;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), amount).ptr -
                       rest.data());
    const auto unit = units.find(rest.substr(0, rest.find_first_of("0123456789")));
    // A bare number after a unit, as in 1h30, could mean either minutes or seconds.
    if (amount < 0 || unit == units.end() || (unit->first.empty() && seconds > 0)) {
      seconds = 0;
      break;
    }
    seconds += amount * unit->second;
    rest.remove_prefix(unit->first.size());
  }
  if (seconds <= 0 || !std::isfinite(seconds))
    field.expected("a duration such as 90s, 30m or 1h30m");
  return seconds;
}

SweepSpec SweepSpec::parse(const Field& root) {
  root.allow_keys({"name", "metric", "mode", "trials", "seed", "search", "space", "start_with",
                   "scheduler", "resources", "checkpoints", "limits", "launcher", "trainer",
                   "command", "script", "reuse_processes", "init_weights", "inputs"});
  static const Json empty = Json::object();
  const auto section = [&](std::string_view key) { return root.find(key).value_or(Field(empty)); };

  SweepSpec spec;
  if (const auto name = root.find("name")) spec.name = parse_name(*name);
  section("checkpoints").allow_keys({"track", "keep_trials"});
  spec.objectives = parse_objectives(root);
  if (const auto keep = section("checkpoints").find("keep_trials"); keep && keep->json() != "all") {
    spec.keep_trials = keep->integer(1);
  }
  parse_search(root, spec);
  if (const auto script = root.find("script")) parse_script(root, *script, spec);
  parse_scheduler(section("scheduler"), spec);
  spec.resources = parse_resources(section("resources"));
  spec.limits = parse_limits(section("limits"));
  if (const auto launcher = root.find("launcher")) spec.launcher = launcher->json();
  parse_training(root, spec);
  return spec;
}

SweepSpec stored_spec(const Catalog& catalog) {
  return SweepSpec::parse(Field(catalog.sweep_file()));
}

std::uint64_t SweepSpec::trial_seed(TrialId trial) const {
  return mix_seed(mix_seed(search.seed, "trial seed"), trial) >> 33;  // Any library takes 31 bits.
}

}  // namespace rung
